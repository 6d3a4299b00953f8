"""No modules import each other in a circle, even inside a function or only for their types."""

from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


def assert_has_no_circle(graph: grimp.ImportGraph) -> None:
    TopologicalSorter({module: graph.find_modules_directly_imported_by(module) for module in graph.modules}).prepare()


def test_imports_make_no_circle() -> None:
    graph = grimp.build_graph("lowtide", cache_dir=None)
    inside_a_function = "lowtide.codegen.legalise.splitting"
    assert inside_a_function in graph.find_modules_directly_imported_by("lowtide.codegen.pipeline")
    assert_has_no_circle(graph)
    graph.add_import(importer="lowtide.ir.ops", imported="lowtide.ir.graph")
    with pytest.raises(CycleError):
        assert_has_no_circle(graph)
