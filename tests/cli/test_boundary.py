"""What a plugin's source and a built plugin rely on: the headers that the manual shows, and the ABI number."""

import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from program import BUILD, ROOT, run, write

COMPILER = re.search(r"^CMAKE_CXX_COMPILER:\w+=(.+)", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]


def test_every_header_that_users_are_shown_compiles_alone_from_an_install(moved_install):
    names = {path.name for path in (ROOT / "sdk/include/harmonium").glob("*.hpp")}
    for pattern in ("docs/*.md", "sdk/templates/*.cpp", "examples/**/*.cpp", "tests/compatibility/*/*/*.cpp"):
        for file in ROOT.glob(pattern):
            shown = r"(?:<harmonium/|`(?=core/|compute/|machine/|toolkit/))([\w/]+\.hpp)"
            names.update(re.findall(shown, file.read_text()))
    assert {"sampler.hpp", "compute/kernel.hpp", "toolkit/one_hot.hpp"} <= names

    def errors_of(name):
        command = [COMPILER, "-std=c++20", "-fsyntax-only", "-I", moved_install / "include", "-x", "c++", "-"]
        return subprocess.run(command, input=f"#include <harmonium/{name}>", capture_output=True, text=True).stderr

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        assert "".join(pool.map(errors_of, sorted(names))) == ""


def test_the_abi_number_follows_the_installed_headers(moved_install):
    shutil.copytree(moved_install / "include", "include")
    script = f"""include("{ROOT}/sdk/cmake/HarmoniumAbi.cmake")
    harmonium_abi_number(number "{Path.cwd()}/include")
    message("${{number}}")"""

    def number():
        return subprocess.check_output(["cmake", "-P", write("abi.cmake", script)], stderr=subprocess.STDOUT, text=True)

    built = re.search(r"plugin ABI (\d+\n)", run("--version").stdout)[1]
    assert number() == built
    header = Path("include/harmonium/optimizer.hpp")
    header.write_text(header.read_text().replace("float rate = 1;", "double rate = 1;"))
    assert number() != built
