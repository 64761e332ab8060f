"""What the command line imports before it acts, which decides how quickly it starts."""

import pkgutil
import subprocess
import sys

from jumar.cli import verbs
from jumar.cli.grammar.parser import build_parser


def imported_by(call):
    code = f"import sys; from jumar.cli.main import build_parser; {call}; print(*sys.modules)"
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()


def test_the_table_has_a_line_for_each_module_of_a_verb():
    assert set(build_parser().commands) == {each.name for each in pkgutil.iter_modules(verbs.__path__)}


def test_only_the_verb_that_was_typed_is_imported():
    found = imported_by("build_parser(['status', 'd']).format_help()")
    assert [name for name in found if name.startswith("jumar.cli.verbs.")] == ["jumar.cli.verbs.status"]


def test_no_verb_imports_anything_slow_for_its_help_or_for_tab():
    found = imported_by("build_parser()")
    assert "jumar.cli.verbs.work" in found
    assert [name for name in found if name.startswith(("anyio", "msgspec", "rich", "jumar_"))] == []
    assert [name for name in found if name.startswith("jumar.") and not name.startswith("jumar.cli")] == []
