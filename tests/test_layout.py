"""The dependencies between packages, read from their import statements."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

import penlogit.solver

PACKAGE_DIRECTORY = Path(__file__).parents[1] / "src" / "penlogit"
LIBRARY_PACKAGES = ["solver", "models", "datasets", "evaluation"]
APPLICATION_PACKAGES = ["penlogit.study", "penlogit.report", "penlogit.clinical", "penlogit.cli"]


def parse_imports(source, package):
    """Yield (module, name) for every import in `source`. `name` is None for `import module`.

    Lazy and function-level imports are included, and relative ones are resolved against `package`.
    """
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ((module, alias.name) for alias in node.names)


def read_imports(path):
    package = ".".join(path.parent.relative_to(PACKAGE_DIRECTORY.parent).parts)
    return list(parse_imports(path.read_text("utf-8"), package))


def list_dependencies(subpackage=""):
    """Return (file, qualified name) for every import in a subpackage of penlogit.

    A name imported from `penlogit` itself is qualified by the module that defines it.
    """
    paths = sorted((PACKAGE_DIRECTORY / subpackage).rglob("*.py"))
    assert paths, f"penlogit.{subpackage} has no modules"
    reexports = {
        f"penlogit.{name}": f"{module}.{name}"
        for module, name in read_imports(PACKAGE_DIRECTORY / "__init__.py")
    }
    dependencies = []
    for path in paths:
        file = path.relative_to(PACKAGE_DIRECTORY).as_posix()
        for module, name in read_imports(path):
            qualified_name = module if name is None else f"{module}.{name}"
            dependencies.append((file, reexports.get(qualified_name, qualified_name)))
    return dependencies


def is_within(name, *packages):
    return any(name == package or name.startswith(f"{package}.") for package in packages)


def test_parser_finds_lazy_nested_and_relative_imports():
    source = "lazy import numba\nlazy from penlogit import cli\ndef f():\n    from ..study import x"
    expected = [("numba", None), ("penlogit", "cli"), ("penlogit.study", "x")]
    assert list(parse_imports(source, "penlogit.models")) == expected


@pytest.mark.parametrize("subpackage", LIBRARY_PACKAGES)
def test_library_does_not_import_applications(subpackage):
    violations = [
        (file, name)
        for file, name in list_dependencies(subpackage)
        if is_within(name, *APPLICATION_PACKAGES)
    ]
    assert violations == []


@pytest.mark.parametrize(
    "subpackage, allowed",
    [("plots", ["penlogit.plots"]), ("solver", ["penlogit.solver", "penlogit.errors"])],
    ids=["plots", "solver"],
)
def test_leaf_package_imports_only_allowed_penlogit_modules(subpackage, allowed):
    violations = [
        (file, name)
        for file, name in list_dependencies(subpackage)
        if is_within(name, "penlogit") and not is_within(name, *allowed)
    ]
    assert violations == []


def test_only_kernels_import_numba():
    files = {file for file, name in list_dependencies() if is_within(name, "numba")}
    assert files
    assert [file for file in files if not file.startswith("solver/kernels/")] == []


def test_models_import_only_the_solver_interface():
    interface = {f"penlogit.solver.{name}" for name in penlogit.solver.__all__}
    violations = [
        (file, name)
        for file, name in list_dependencies("models")
        if is_within(name, "penlogit.solver") and name not in interface
    ]
    assert violations == []
