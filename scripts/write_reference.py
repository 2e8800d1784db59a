#!/usr/bin/env python3
"""Writes docs/reference.md again from `harmonium plugins --json`."""

import argparse
import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
KINDS = {
    "unit": ("Units", "`model.visible` and `model.hidden`"),
    "statistics": ("Statistics", "`train.statistics`"),
    "sampler": ("Samplers", "`train.sampler`"),
    "estimator": ("Estimators", "`train.estimator`, `train.monitor` and `evaluate`"),
    "preprocessor": ("Preprocessors", "`preprocess`"),
    "source": ("Sources", "`data.train`, `data.validation` and `data.test`"),
    "optimizer": ("Optimizers", "`train.optimizer`"),
    "penalty": ("Penalties", "a key of `train`"),
    "schedule": ("Schedules", "`train.schedule`"),
    "model": ("Models", "`model`"),
    "backend": ("Back ends", "`backend`"),
    "executor": ("Executors", "`harmonium compare --executor`"),
    "inference": ("Inference", "`inference`"),
    "tuner": ("Tuners", "`tuner`, in a run without a config file"),
}
# What a build may lack, with what it needs. The page then keeps its present section.
OPTIONAL = {
    ("backend", "cuda"): "the CUDA Toolkit",
    ("executor", "mpi"): "MPI",
    ("source", "hdf5"): "HDF5",
    ("source", "vcf"): "htslib",
    ("source", "mat"): "matio",
}
HEAD = """# Plugin reference

Every bundled plugin with its options, as `harmonium plugins NAME` shows them. Where an option has no default, its
meaning says what happens without it. `scripts/write_reference.py` generates this page from the plugins themselves.
"""


def cell(text: str) -> str:
    return re.sub(r"([|*<])", r"\\\1", text)


def table(options: list[dict[str, Any]]) -> str:
    rows = []
    for option in options:
        default = option["default"]
        shown = (
            "" if default is None else f"`{default if default and isinstance(default, str) else json.dumps(default)}`"
        )
        rows.append(f"| `{option['name']}` | {cell(option['accepts'])} | {shown} | {cell(option['help'])} |\n")
    return "\n| Option | Accepts | Default | Meaning |\n|---|---|---|---|\n" + "".join(rows) if rows else ""


def shared_options(plugins: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Those that all plugins of a kind have alike, in every build."""
    lists = [plugin["options"] for plugin in plugins if (plugin["kind"], plugin["name"]) not in OPTIONAL]
    return [option for option in lists[0] if all(option in each for each in lists)] if len(lists) > 1 else []


def plugin_section(plugin: dict[str, Any], shared: list[dict[str, Any]]) -> str:
    need = OPTIONAL.get((plugin["kind"], plugin["name"]))
    remark = f" It is built only where CMake finds {need}." if need else ""
    own = [option for option in plugin["options"] if option not in shared]
    return f"\n### {plugin['name']}\n\n{cell(plugin['summary'])}.{remark}\n{table(own)}"


def kind_section(kind: str, plugins: list[dict[str, Any]], old_page: str) -> str:
    title, place = KINDS[kind]
    shared = shared_options(plugins)
    sections = {plugin["name"]: plugin_section(plugin, shared) for plugin in plugins}
    for name in (name for its_kind, name in OPTIONAL if its_kind == kind and name not in sections):
        if kept := re.search(rf"\n### {name}\n.*?(?=\n#|\Z)", old_page, re.DOTALL):
            sections[name] = kept[0]
    head = f"\n## {title}\n\nChosen with {place}.{' Each has these options:' if shared else ''}\n{table(shared)}"
    return head + "".join(sections[name] for name in sorted(sections))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/harmonium")
    parser.add_argument("--page", type=Path, default=ROOT / "docs/reference.md")
    given = parser.parse_args()
    if not given.program.is_file():
        parser.error(f"{given.program} is missing; run ./dev build, or name another with --program")
    bundled_only = {name: value for name, value in os.environ.items() if name != "HARMONIUM_PLUGIN_PATH"}
    plugins = json.loads(subprocess.check_output([given.program, "plugins", "--json"], env=bundled_only))
    old_page = given.page.read_text("utf-8") if given.page.exists() else ""
    sections = [kind_section(kind, [each for each in plugins if each["kind"] == kind], old_page) for kind in KINDS]
    given.page.write_text(HEAD + "".join(sections), "utf-8")


if __name__ == "__main__":
    main()
