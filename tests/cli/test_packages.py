"""The ways in which Harmonium reaches another machine or another project."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from program import BUILD, ROOT, shell, write

TRAIN = "harmonium train {}/share/harmonium/examples/compare-quick.info --out run --set train.epochs=5"


def pack(generator, pattern):
    subprocess.run(["cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", "."], check=True)
    (package,) = Path().glob(pattern)
    return package


def require_working(prefix):
    shell(TRAIN.format(prefix), prefix)
    assert Path("run/report.html").exists()
    paths = re.findall(r'"path": "(.*)"', shell("harmonium plugins --json", prefix))
    assert len(paths) == len(list(BUILD.glob("lib/harmonium/*.so")))
    assert all(path.startswith(str(prefix)) for path in paths)


@pytest.mark.usefixtures("moved_install")
def test_the_archive_trains_wherever_it_is_unpacked():
    shutil.unpack_archive(pack("TGZ", "*.tar.gz"), "unpacked")
    (prefix,) = Path("unpacked").resolve().iterdir()
    require_working(prefix)


@pytest.mark.usefixtures("moved_install")
@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="this system builds no Debian packages")
def test_the_deb_installs_and_names_every_library_that_it_needs():
    if re.search(r"CMAKE_CXX_COMPILER:\w+=(?!/usr/|/bin/)", (BUILD / "CMakeCache.txt").read_text()):
        pytest.skip("this build does not use the system's libraries")
    package, root = pack("DEB", "*.deb"), Path("root").resolve()
    assert "Inst harmonium" in shell(f"apt-get install --simulate --no-install-recommends ./{package}", root)
    shell(f"dpkg-deb --extract {package} {root}", root)
    require_working(root / "usr")

    depends = set(re.findall(r"(?:^|, |\| )([^ ,]+)", shell(f"dpkg-deb --field {package} Depends", root).strip()))
    headers = shell("objdump -p root/usr/bin/* root/usr/lib/*.so root/usr/lib/harmonium/*.so", root)
    for library in set(re.findall(r"NEEDED +(\S+)", headers)):
        owners = set(re.findall(r"^([^: ]+):", shell(f"dpkg --search '*/{library}'", root), re.MULTILINE))
        # libopenblas0 stands for whichever of its flavours holds the library.
        assert any(owner == name or owner.startswith(f"{name}-") for owner in owners for name in depends), library


def test_a_program_embeds_the_installed_framework(moved_install):
    source = moved_install / "share/harmonium/examples/embed"
    output = shell(f"cmake -S '{source}' -B build >&2 && cmake --build build >&2 && build/embed run", moved_install)
    figures = {name: float(value) for name, value in map(str.split, output.splitlines())}
    # Of the 512 pictures, 14 are in the data; a uniform model gives each -6.24.
    assert figures["cross"] < -6.24 < min(figures["bar"], figures["samples"]), output
    assert Path("run/report.html").exists()


def test_a_plugin_builds_through_fetch_content(moved_install):
    for name in ("sdk", "framework", "plugins"):
        shutil.copytree(ROOT / name, f"origin/{name}")
    shutil.copy(ROOT / "CMakeLists.txt", "origin")
    commit = "git -c user.name=test -c user.email=test@example.org -c commit.gpgsign=false commit -qm all"
    shell(f"cd origin && git init -q -b main && git add . && {commit}", moved_install)
    shell("harmonium new sampler fetched", moved_install)
    write(
        "fetched/CMakeLists.txt",
        f"""cmake_minimum_required(VERSION 3.25)
        project(fetched LANGUAGES CXX)
        include(FetchContent)
        FetchContent_Declare(Harmonium GIT_REPOSITORY "{Path("origin").resolve().as_uri()}" GIT_TAG main)
        FetchContent_MakeAvailable(Harmonium)
        harmonium_add_plugin(sampler fetched fetched.cpp)""",
    )
    quick = "-DHARMONIUM_DEVICE_CODE=OFF -DHARMONIUM_OPTIMISATION=-O0"
    shell(f"cmake -S fetched -B build {quick} && cmake --build build --target harmonium_fetched", moved_install)
    assert " 0 failed" in shell("harmonium check fetched --plugin-path build", moved_install)
