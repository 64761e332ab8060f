"""What import-linter cannot say."""

import ast
import graphlib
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
