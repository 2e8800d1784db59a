"""The manual is true: the tutorial runs as it is written, and the reference is what the plugins declare."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from program import BUILD, PROGRAM, ROOT, shell

REFERENCE = ROOT / "docs/reference.md"
BLOCK = re.compile(r"(.*?)^```(\w+)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
FILE_ORDER = re.compile(r"(Write|Add\sto|Edit)\s`([^`]+)`:\s*\Z")


def without_figures(line):
    """Whole numbers, such as the count of failed checks, stay."""
    return " ".join(re.sub(r"[-+]?\d+\.\d+", "#", line).split())


def edited(source, diff):
    for hunk in re.split(r"^@@.*\n", diff, flags=re.MULTILINE):
        lines = hunk.splitlines(keepends=True)
        before, after = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
        assert source.count(before) == 1, f"the tutorial edits lines that the file does not have once:\n{before}"
        source = source.replace(before, after)
    return source


def test_the_tutorial_runs_and_prints_what_it_shows(moved_install):
    """A block is commands, the output of the last ones, or what the sentence before it says to do to a file."""
    page = (ROOT / "docs/tutorial.md").read_text()
    after_install = page[page.index("\n## ", page.index("## Install")) :]
    output = ""
    for prose, language, block in BLOCK.findall(after_install):
        if language == "sh":
            commands = block.splitlines()
            output = "".join(shell(line, moved_install, 1 if "# this fails" in line else 0) for line in commands)
        elif language == "text":
            printed = [without_figures(line) for line in output.splitlines()]
            for line in filter(None, block.splitlines()):
                assert without_figures(line) in printed, output
        else:
            verb, name = FILE_ORDER.search(prose).groups()
            old = "" if verb == "Write" else Path(name).read_text()
            Path(name).write_text(edited(old, block) if verb == "Edit" else old + block)
    assert "heated" in Path("comparison/results.csv").read_text()


# These open with what needs a GPU, the standard data sets or the benchmark's peers, or have tests of their own.
OTHER_PAGES = {"gpu", "performance", "results", "reference", "tutorial"}
PAGES = sorted(page for page in ROOT.glob("docs/*.md") if page.stem not in OTHER_PAGES)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_opens_with_an_example_that_runs(page):
    prose, language, block = BLOCK.search(page.read_text()).groups()
    assert language == "sh" and "\n## " not in prose
    assert shell("set -e\n" + block, BUILD)


def test_links_and_citations_lead_somewhere():
    sources = (ROOT / "docs/bibliography.md").read_text()
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for words, file, anchor in re.findall(r"\[([^][]*)\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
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


def test_the_guide_to_plugins_names_files_that_exist():
    page = (ROOT / "docs/plugins.md").read_text()
    headers = [f"sdk/include/harmonium/{name}" for name in re.findall(r"`([\w/]+\.hpp)`", page)]
    folders = re.findall(r"`((?:examples|plugins)/[\w/]*)`", page)
    assert headers and folders
    assert [name for name in headers + folders if not (ROOT / name).exists()] == []
