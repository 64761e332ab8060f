"""Which files a tool call writes with text that the model typed."""

import json
import shlex

import pytest

from jumar_actors.providers.hand_edits import HandEdits

PATCH = "*** Begin Patch\n*** Update File: d/a.js\n@@\n-a\n+b\n*** End Patch"


def paths_in(arguments):
    return HandEdits("/nonexistent").of_call(arguments)


@pytest.mark.parametrize(
    "arguments",
    [
        {"file_path": "d/a.js", "old_string": "a", "new_string": "b"},
        {"filePath": "d/a.js", "content": ""},
        {"command": "str_replace", "path": "d/a.js", "old_str": "a"},
        json.dumps({"file_path": "d/a.js", "content": "b"}),
        [{"path": "d/a.js", "kind": {"type": "update"}, "diff": "-a"}],
        {"patchText": PATCH},
        {"command": "sed -i s/a/b/ a.js", "workdir": "d"},
        PATCH,
    ],
)
def test_an_edit_tool_names_its_file(arguments):
    assert paths_in(arguments) == ["d/a.js"]


@pytest.mark.parametrize(
    "command",
    [
        "sed -i 's/a;b|c.js/x/' d/a.js && node d/b.js",
        "sed -E -i.bak -e s/a/b/ d/a.js",
        "cd d; perl -0pi -e 's/a/b/' a.js",
        "npm run build > d/b.txt 2>&1\necho 'x = 1' >> d/a.js",
        "cat > d/a.js <<'EOF'\nit's > d/b.js\nEOF\nnode d/c.js",
        "cat <<-EOF >d/a.js\n\tx\n\tEOF",
        "printf x | tee -a d/a.js",
        'F=d/a.js; sed -i s/a/b/ "$PWD/x" $F',
        'for f in a; do sed -i s/a/b/ "d/${f}.js"; done',
        "sed -i s/a/b/ \\\n  {d/a.js,x}",
        "sed s/a/b/ d/a.js > t && mv t d/a.js",
        "echo x > $TMPDIR/x.js && cp $TMPDIR/x.js d/a.js",
        "patch -p0 <<EOF\n--- d/a.js\n+++ d/a.js\nEOF",
        "python - <<EOF\nsource = 'd/b.js'\np = Path('d') / 'a.js'\nopen(p, 'w').write(open(source).read())\nEOF",
        "# it's a fix\nprintf x >d/a.js",
        f"apply_patch <<'EOF'\n{PATCH}\nEOF",
        "patch -p1 <<'EOF'\n--- a/d/a.js\n+++ b/d/a.js\nEOF",
        "python3 - <<'EOF'\np = Path('d/a.js')\np.write_text(\"require('d/b.js')\")\nEOF",
        """node -e "fs.writeFileSync('d/a.js', 'x')" """,
    ],
)
@pytest.mark.parametrize("wrap", [lambda text: {"command": text}, lambda text: f"/bin/bash -lc {shlex.quote(text)}"])
def test_a_command_that_types_into_a_file_names_it(command, wrap):
    assert paths_in(wrap(command)) == ["d/a.js"]


@pytest.mark.parametrize(
    "arguments",
    [
        {"file_path": "d/a.js"},
        {"pattern": "sed -i", "path": "d/a.js"},
        {"summary": "I ran: sed -i s/a/b/ d/a.js"},
        {"command": "sed -n 1,9p d/a.js; perl -Mstrict d/a.js; cat d/a.js"},
        {"command": "esbuild src/a.ts > d/a.js; cat src/*.js > d/a.js; cp src/a.js d/a.js; tsc | tee d/a.txt"},
        {"command": "python -c \"print(open('d/a.js').read())\""},
        {"command": "sed s/VERSION/2/ src/a.js > d/a.js; echo x > source; cp source d/a.js"},
        {"command": "cat > test <<EOF\nconst built = 'd/a.js'\nwriteFileSync(built, '')\n+++ b/d/a.js\nEOF"},
        {"command": "node <<EOF\nconst built = 'd/a.js'\nprocess.stdout.write(built)\nEOF"},
        {"command": "cat <<EOF > d/a.js"},
        {"command": "echo 'never closed > d/a.js"},
        {"command": ["a"], "path": 1, "content": ""},
        None,
    ],
)
def test_reading_and_building_name_nothing(arguments):
    assert paths_in(arguments) == []


@pytest.mark.parametrize(
    "command", ["find d -name a.js -exec sed -i s/a/b/ {} +", "grep -rl a d/ | xargs sed -i s/a/b/"]
)
def test_an_edit_of_what_a_search_finds_names_the_whole_folder(command):
    assert paths_in(command) == ["d/**"]


def test_a_shell_may_still_be_in_the_folder_of_an_earlier_call(tmp_path):
    (tmp_path / "b.js").touch()
    edits = HandEdits(str(tmp_path))
    assert [edits.of_call(command) for command in ("cd d", "sed -i s/a/b/ a.js b.js")] == [[], ["d/a.js", "b.js"]]
