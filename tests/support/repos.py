"""Real repositories, made and read with plain git."""

import subprocess

FILES = {"README.md": "# Sample\n", "src/a.py": "x = 0\n", ".gitignore": "*.log\n.env\n"}


def git(folder, *arguments):
    done = subprocess.run(["git", "-C", str(folder), *map(str, arguments)], capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout.decode(errors="surrogateescape").strip()


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def make_repo(folder, files=FILES, *init_options):
    folder.mkdir(parents=True)
    git(folder, "init", "-q", "-b", "main", *init_options)
    git(folder, "config", "user.name", "Test")
    git(folder, "config", "user.email", "test@example.invalid")
    if files:
        write(folder, files)
        git(folder, "add", "-A")
        git(folder, "commit", "-q", "-m", "Start")
    return folder
