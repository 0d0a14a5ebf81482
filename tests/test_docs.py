"""The documentation's examples run, its links resolve, and every exported name is documented."""

import doctest
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import penlogit

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "data" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def extract_python_code(page):
    """Return the page's Python blocks as one program."""
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return "\n".join(blocks)


def parse_docstring_sections(exported_object):
    """Return the numpydoc sections of an object's own docstring, by title."""
    docstring = inspect.cleandoc(exported_object.__doc__ or "")
    _, *titles_and_bodies = re.split(r"^(\w[\w ]*)\n-{3,}$", docstring, flags=re.MULTILINE)
    return dict(zip(titles_and_bodies[::2], titles_and_bodies[1::2], strict=True))


def list_documented_parameters(section):
    """Return the names in a section's unindented lines, which read `a, b : type` or `**c`."""
    entries = re.findall(r"^[^\s:][^:\n]*", section, re.MULTILINE)
    return [name.strip(" *\\") for entry in entries for name in entry.split(",")]


PAGES_WITH_CODE = [page for page in PAGES if extract_python_code(page)]


def test_python_blocks_are_found():
    assert {"README.md", "api.md"} <= {page.name for page in PAGES_WITH_CODE}


@pytest.mark.parametrize("page", PAGES_WITH_CODE, ids=lambda page: page.name)
def test_page_examples_run(page, tmp_path):
    (tmp_path / "example.py").write_text(extract_python_code(page), "utf-8")
    result = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", penlogit.__all__)
def test_docstring_documents_every_parameter(name):
    exported_object = getattr(penlogit, name)
    sections = parse_docstring_sections(exported_object)
    assert "Parameters" in sections
    documented = list_documented_parameters(sections["Parameters"])
    signature = inspect.signature(exported_object)
    assert [parameter for parameter in signature.parameters if parameter not in documented] == []


@pytest.mark.parametrize("name", penlogit.__all__)
def test_docstring_has_an_example_that_is_not_skipped(name):
    """`--doctest-modules` runs the examples, but does not require any."""
    sections = parse_docstring_sections(getattr(penlogit, name))
    assert "Examples" in sections
    examples = doctest.DocTestParser().get_examples(sections["Examples"])
    assert any(not example.options.get(doctest.SKIP) for example in examples)
