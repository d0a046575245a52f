"""The manual's examples run, and its links lead somewhere."""

import re
from importlib.util import find_spec
from inspect import signature

import pytest

import fastperc
from benchmarks.datasets import data_path
from fastperc import layers, plots
from tests.datasets import needs_data
from tests.processes import ROOT, run_python
from tests.serving.compiled import needs_a_compiler

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PUBLIC = {name: getattr(module, name) for module in (fastperc, layers, plots) for name in module.__all__}
SCRIPTS = {page.name: re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S) for page in PAGES}


@pytest.fixture
def run(tmp_path):
    return lambda *arguments: run_python("-W", "error::UserWarning", *arguments, cwd=tmp_path, PYTHONPATH=ROOT)


@pytest.mark.parametrize("page", [page for page, blocks in SCRIPTS.items() if blocks])
def test_examples_of_a_page_run_in_order(page, run):
    assert run("-c", "\n".join([*SCRIPTS[page], "print('done')"])).endswith("done\n")


@pytest.mark.skipif(not find_spec("torch"), reason="PyTorch is in the extra `peers`")
def test_the_recipe_from_pytorch(run):
    (recipe,) = re.findall(r"^```py\n(.*?)^```", (ROOT / "docs/layers.md").read_text("utf-8"), re.M | re.S)
    assert run("-c", f"{recipe}print('done')") == "done\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, heading in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def described(public):
    """Its docstring, and those of the others whose parameters it says it shares."""
    named = {
        name for name in re.findall(r"`(\w+)`", public.__doc__) if name in PUBLIC and isinstance(PUBLIC[name], type)
    }
    shared = named | {"MLPClassifier"} if "MLPRegressor" in named else named
    return " ".join([public.__doc__, *(PUBLIC[name].__doc__ for name in shared)])


@pytest.mark.parametrize("name", sorted(set(PUBLIC) - {"Scaler", "Kernels"}))  # which are records, not calls
def test_every_parameter_is_in_the_docstring(name):
    self_explaining = {"X", "y", "model", "search", "path", "ax"}
    assert set(signature(PUBLIC[name]).parameters) - self_explaining <= set(re.findall(r"\w+", described(PUBLIC[name])))


def test_quickstart(run):
    assert "A film rated 4 and 4 is liked" in run(ROOT / "examples/quickstart.py")


def test_gallery(run, tmp_path):
    run(ROOT / "examples/gallery.py")
    assert {path.name for path in tmp_path.iterdir()} == {"boundaries.png", "curves.png", "learning.gif", "maps.png"}


@needs_data
def test_films(run):
    assert "of 37 new films" in run(ROOT / "examples/films.py", data_path("fandango.csv.gz").resolve())


@pytest.mark.parametrize("name", ["images", "series"])
def test_networks_on_images_and_series(run, name):
    assert float(re.search(r"([\d.]+)% of", run(ROOT / f"examples/{name}.py"))[1]) > 95


def test_options(run):
    assert float(re.search(r"removes ([\d.]+)%", run(ROOT / "examples/options.py"))[1]) > 93  # the true delta's is 96


def test_pole(run):
    assert int(re.search(r"(\d+) steps at last", run(ROOT / "examples/pole.py"))[1]) > 300


@needs_a_compiler
def test_from_fit_to_a_c_program(run):
    assert run(ROOT / "examples/in_c.py").startswith("virginica, with a probability of")
