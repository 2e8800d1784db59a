#!/usr/bin/env python3
"""Runs the guides' examples as they are written, and copies their pictures to docs/pictures.

Run it with a Python that has the package, and with `harmonium` on the PATH. Name pages to draw only theirs.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
BLOCK = re.compile(r"(.*?)^```(\w+)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
FILE_ORDER = re.compile(r"(Write|Add\sto|Edit)\s`([^`]+)`:\s*\Z")
PICTURES = {
    "rbm": {
        "digit-filters.png": "runs/digits/pictures/filters.png",
        "digit-samples.png": "runs/digits/pictures/samples.png",
    },
    "tables": {"pets.svg": "runs/pets/pictures/histogram-3.svg"},
    "sequences": {"family.svg": "runs/family/pictures/logos.svg"},
    "compare": {"comparison.svg": "runs/four/figures/exact-on-train-by-updates.svg"},
    "tutorial": {"heated.svg": "comparison/figures/exact-on-train-by-updates.svg"},
}


def blocks(page: str) -> list[tuple[str, str, str]]:
    """The prose before each fenced block, its language and its text, but for a section on installing."""
    text = (DOCS / f"{page}.md").read_text()
    return BLOCK.findall(re.sub(r"^## Install\n.*?(?=^## )", "", text, flags=re.DOTALL | re.MULTILINE))


def edited(source: str, diff: str) -> str:
    for hunk in re.split(r"^@@.*\n", diff, flags=re.MULTILINE):
        lines = hunk.splitlines(keepends=True)
        before, after = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
        if source.count(before) != 1:
            raise ValueError(f"the guide edits lines that the file does not have once:\n{before}")
        source = source.replace(before, after)
    return source


def change_file(prose: str, block: str) -> None:
    """Does with a block what the sentence before it says."""
    [(verb, name)] = FILE_ORDER.findall(prose)
    old = "" if verb == "Write" else Path(name).read_text()
    Path(name).write_text(edited(old, block) if verb == "Edit" else old + block)


def follow(page: str) -> None:
    for prose, language, block in blocks(page):
        if language == "sh":
            subprocess.run(["sh", "-ec", block], check="# this fails" not in block)
        elif language == "python":
            subprocess.run([sys.executable, "-c", block], check=True)
        elif language != "text":
            change_file(prose, block)


def main() -> None:
    for page in sys.argv[1:] or PICTURES:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            follow(page)
            for name, made in PICTURES[page].items():
                shutil.copyfile(made, DOCS / "pictures" / name)
            os.chdir(DOCS)


if __name__ == "__main__":
    main()
