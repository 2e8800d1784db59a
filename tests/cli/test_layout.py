"""The folders are floors: a file may include only from its own and from those under it."""

import re

from program import ROOT

# The front doors lie directly in sdk/include/harmonium, and their sources in sdk/src/kinds.
SDK = ["core", "compute", "machine", "inference", "data", "kinds", "abilities", "toolkit"]
FRAMEWORK = ["host", "engine", "tools", "embed", "cli", "python"]


def sdk_floor(header):
    return SDK.index(header.split("/")[0] if "/" in header else "kinds")


def includes(file, pattern):
    return re.findall(rf"^#include {pattern}", file.read_text(), re.M)


def sources(folder):
    files = sorted((ROOT / folder).rglob("*.?pp"))
    assert files
    return [(file, file.relative_to(ROOT / folder).as_posix()) for file in files]


def test_no_include_of_the_sdk_points_upward():
    for file, name in sources("sdk/include/harmonium") + sources("sdk/src"):
        for header in includes(file, r"<harmonium/(.+)>"):
            assert sdk_floor(header) <= sdk_floor(name), f"{name} includes {header}"


def test_no_include_of_the_framework_points_upward():
    for file, name in sources("framework"):
        floor = {"main.cpp": "cli", "include": "embed"}.get(top := name.split("/")[0], top)
        for header in includes(file, r'"(.+)"'):
            assert FRAMEWORK.index(header.split("/")[0]) <= FRAMEWORK.index(floor), f"{name} includes {header}"


def test_plugins_and_the_sdk_include_nothing_of_the_framework_or_of_each_other():
    for file, name in sources("plugins") + sources("sdk") + sources("examples/plugins"):
        assert not includes(file, r'(".*/.*"|<harmonium/engine.hpp>)'), name


def test_the_manual_shows_every_header_of_the_toolkit_and_every_ability():
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    headers = [name for _, name in sources("sdk/include/harmonium") if re.fullmatch(r"(toolkit|abilities)/[^/]+", name)]
    assert headers
    assert [name for name in headers if name not in manual] == []
