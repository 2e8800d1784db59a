"""The manual is true: the tutorial runs as it is written, and the reference is what the plugins declare."""

import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from program import BUILD, PROGRAM, ROOT, shell

REFERENCE = ROOT / "docs/reference.md"
GUIDES = SimpleNamespace(**runpy.run_path(str(ROOT / "scripts/draw_pictures.py")))


def without_figures(line):
    """Whole numbers, such as the count of failed checks, stay."""
    return " ".join(re.sub(r"[-+]?\d+\.\d+", "#", line).split())


def has_drawn(page):
    return all(Path(made).exists() for made in GUIDES.PICTURES.get(page, {}).values())


def test_the_tutorial_runs_and_prints_what_it_shows(moved_install):
    """A block is commands, the output of the last ones, or what the sentence before it says to do to a file."""
    output = ""
    for prose, language, block in GUIDES.blocks("tutorial"):
        if language == "sh":
            commands = block.splitlines()
            output = "".join(shell(line, moved_install, 1 if "# this fails" in line else 0) for line in commands)
        elif language == "text":
            printed = [without_figures(line) for line in output.splitlines()]
            for line in filter(None, block.splitlines()):
                assert without_figures(line) in printed, output
        else:
            GUIDES.change_file(prose, block)
    assert "heated" in Path("comparison/results.csv").read_text()
    assert has_drawn("tutorial")


# These open with what needs a GPU, the standard data sets or the benchmark's peers, or have tests of their own.
OTHER_PAGES = {"gpu", "performance", "results", "reference", "rbm", "tutorial"}
PAGES = sorted(page for page in ROOT.glob("docs/*.md") if page.stem not in OTHER_PAGES)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_opens_with_an_example_that_runs(page):
    prose, language, block = GUIDES.blocks(page.stem)[0]
    assert language == "sh" and "\n## " not in prose
    assert shell("set -e\n" + block, BUILD)
    assert has_drawn(page.stem)


def test_links_and_citations_lead_somewhere():
    sources = (ROOT / "docs/bibliography.md").read_text()
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for words, file, anchor in re.findall(r"\[([^][]*)\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (?:<a .*</a>)?(.*)", target.read_text(), re.MULTILINE)
                headings += re.findall(r'<a id="(.*?)">', target.read_text())
                slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
                assert anchor in slugs, f"{page.name}: {file}#{anchor}"
            if file == "bibliography.md":
                assert all(f"| {key} |" in sources for key in words.split("; ")), f"{page.name}: {words}"


def regenerated(program):
    page = shutil.copy(REFERENCE, "reference.md")
    script = ROOT / "scripts/write_reference.py"
    subprocess.run([sys.executable, "-B", script, "--program", program, "--page", page], check=True)
    return Path(page).read_text()


def test_the_reference_is_current():
    assert regenerated(PROGRAM) == REFERENCE.read_text(), "docs/reference.md is stale; run scripts/write_reference.py"


def test_a_build_may_lack_the_optional_plugins_and_no_others():
    Path("bin").mkdir()
    program = Path(shutil.copy(PROGRAM, "bin")).resolve()
    Path("lib/harmonium").mkdir(parents=True)
    for library in (PROGRAM.parents[1] / "lib/harmonium").glob("*.so"):
        if library.stem not in ("backend.cuda", "executor.mpi", "source.hdf5", "source.mat", "source.vcf"):
            Path("lib/harmonium", library.name).symlink_to(library)
    assert regenerated(program) == regenerated(PROGRAM)
    Path("lib/harmonium/sampler.cast.so").unlink()
    assert "### cast" not in regenerated(program)


def test_the_headers_examples_and_plugins_that_the_manual_names_are_installed(moved_install):
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    headers = re.findall(r"`([\w/]+\.hpp)`", (ROOT / "docs/plugins.md").read_text())
    sources = re.findall(r"[` ]((?:examples|plugins)/[a-z0-9_/.-]*)[` ]", manual)
    pictures = re.findall(r"\((pictures/.*?)\)", manual)
    assert headers and sources and pictures
    paths = [f"include/harmonium/{name}" for name in headers]
    paths += [f"share/harmonium/{name}" for name in sources + [f"docs/{name}" for name in pictures]]
    assert [path for path in paths if not (moved_install / path).exists()] == []
