"""What import-linter cannot say."""

import ast
import graphlib
import re
from collections import defaultdict

import grimp

from tests.support.docs import ROOT

PACKAGES = ("jumar", "jumar_actors", "jumar_schemas")


def test_no_files_import_each_other_in_a_circle():
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 300


def test_no_two_classes_have_one_name():
    files = defaultdict(list)
    for path in (path for top in ("runner", "actors", "schemas") for path in (ROOT / top).rglob("*.py")):
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.ClassDef):
                files[node.name].append(str(path.relative_to(ROOT)))
    assert {name: found for name, found in files.items() if len(found) > 1} == {}


def test_clients_do_not_reach_past_the_systems_logs_diff_and_artifacts():
    """An import contract cannot see an attribute of the home."""
    files = [path for top in ("cli", "web", "fleet") for path in (ROOT / "runner/jumar" / top).rglob("*.py")]
    beneath = re.compile(r"history\.(diffs?|transcripts?|artifacts|events)\(|\._parts\.(history|pruner)")
    assert [path.name for path in files if beneath.search(path.read_text())] == []


def test_the_page_and_the_listing_read_a_home_only_through_its_system():
    files = [*(ROOT / "runner/jumar/web").glob("*.py"), ROOT / "runner/jumar/cli/verbs/list.py"]
    assert [path.name for path in files if re.search(r"home\.(history|admission|_parts)", path.read_text())] == []
