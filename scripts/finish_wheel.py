"""Adds the licences of what a repaired wheel bundles, and takes the builder's folders out of its libraries' paths.

usage: finish_wheel.py WHEEL TOOLS LIBRARIES OUT, with the folders that package-wheel has filled.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import files
from pathlib import Path

# Packages that are compiled in, and so leave no file of their own.
COMPILED_IN = {"boost-cpp", "cuda-cudart-static_linux-64", "eigen", "fmt", "libstdcxx", "nlohmann_json"}


def copy_licences(bundled: set[str], tools: Path, libraries: Path, out: Path) -> None:
    shutil.copytree(libraries / "licences", out, dirs_exist_ok=True)
    unknown = {name for name in bundled if not any((libraries / "lib").glob(f"{name}*"))} | COMPILED_IN
    for record in (tools / "conda-meta").glob("*.json"):
        package = json.loads(record.read_text())
        own = {stem_of(Path(file)) for file in package["files"] if file.startswith("lib/") and ".so" in file}
        if found := unknown & (own | {package["name"]}):
            folder = Path(package["extracted_package_dir"])
            # GCC's libraries install theirs.
            texts = folder / ("info/licenses" if (folder / "info/licenses").exists() else "share/licenses")
            shutil.copytree(texts, out / package["name"])
            unknown -= found
    if unknown:
        sys.exit(f"error: no licence is known for {', '.join(sorted(unknown))}")
    shutil.copy(next(file.locate() for file in files("nanobind") or [] if file.name == "LICENSE"), out / "nanobind")


def stem_of(library: Path) -> str:
    """libpng16 for libpng16.so.16, and for auditwheel's libpng16-0123abcd.so.16."""
    return re.sub(r"(-[0-9a-f]{8})?(\.\d[\d.]*)?\.so.*", "", library.name)


def keep_relative_paths(binary: Path) -> None:
    paths = subprocess.check_output(["patchelf", "--print-rpath", binary], text=True).strip().split(":")
    if (kept := [path for path in paths if path.startswith("$ORIGIN")]) != paths:
        change = ["--force-rpath", "--set-rpath", ":".join(kept)] if kept else ["--remove-rpath"]
        subprocess.check_call(["patchelf", *change, binary])


def main(wheel: Path, tools: Path, libraries: Path, out: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.check_call(["wheel", "unpack", "--dest", scratch, wheel])
        (root,) = Path(scratch).iterdir()
        for binary in [*root.rglob("*.so*"), root / "harmonium/bin/harmonium"]:
            keep_relative_paths(binary)
        bundled = {stem_of(library) for library in (root / "harmonium.libs").iterdir()}
        copy_licences(bundled, tools, libraries, next(root.glob("*.dist-info")) / "licenses")
        subprocess.check_call(["wheel", "pack", "--dest-dir", out, root])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
