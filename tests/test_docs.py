"""The manual's code runs, and its reference is whole."""

import doctest
import importlib
import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import sniafom

ROOT, PACKAGE = Path(__file__).parents[1], Path(sniafom.__file__).parent
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = {
    path.name: text
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(text := path.read_text("utf-8"))
}
MODULES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("page", PAGES)
def test_the_python_blocks_of_a_page_run_in_order(page):
    namespace = {"__name__": "__main__"}
    for block in BLOCK.finditer(PAGES[page]):
        lines_above = "\n" * PAGES[page].count("\n", 0, block.start(1))
        exec(compile(lines_above + block[1], page, "exec"), namespace)


@pytest.mark.parametrize("module", MODULES)
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(importlib.import_module(module))
    assert attempted and not failed


@pytest.mark.parametrize("package", ["", ".io", ".plot", ".population", ".salt2", ".survey"])
def test_every_public_name_is_in_the_reference(package):
    listed = re.findall(r":: (sniafom\S+)", (ROOT / "docs/api.md").read_text("utf-8"))
    for name in importlib.import_module("sniafom" + package).__all__:
        places = (f"sniafom.{name}.", f"sniafom{package}.{name}.")
        assert name == "__version__" or any(f"{entry}.".startswith(places) for entry in listed), (
            name
        )
