"""Virtual environments and a Python project that installs with no network."""

import os
import sysconfig
import venv
from pathlib import Path

from tests.support.repos import write

BACKEND = """\
import os, zipfile

def build_editable(folder, *_, **__):
    files = {
        "app.pth": os.path.abspath("src") + "\\n",
        "app-1.dist-info/METADATA": "Metadata-Version: 2.1\\nName: app\\nVersion: 1\\n",
        "app-1.dist-info/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n",
        "app-1.dist-info/entry_points.txt": "[console_scripts]\\napp = app:main\\n",
    }
    files["app-1.dist-info/RECORD"] = "".join(f"{name},,\\n" for name in [*files, "app-1.dist-info/RECORD"])
    with zipfile.ZipFile(os.path.join(folder, name := "app-1-py3-none-any.whl"), "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)
    return name
"""
PROJECT = {
    "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
    "backend.py": BACKEND,
    "src/app.py": "ANSWER = 41\ndef main():\n    print(ANSWER)\n",
    ".gitignore": ".venv/\n__pycache__/\n",
}


def make_venv(folder, packages=(), **options):
    """Gives its site-packages, which holds these files."""
    venv.create(folder, symlinks=True, **options)
    return write(Path(sysconfig.get_path("purelib", "venv", {"base": folder})), dict(packages))


def activate(monkeypatch, folder):
    monkeypatch.setenv("VIRTUAL_ENV", str(folder))
    monkeypatch.setenv("PATH", f"{folder}/bin:{os.environ['PATH']}")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and not path.is_symlink()}
