"""What differs on other people's machines: launchers, devices, libraries' threads and compilers."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from launching import MPI_HERE, in_own_session, mpirun, needs_mpi, wait_until
from program import BUILD, PROGRAM, ROOT, run, write


@pytest.fixture(autouse=True)
def config(own_folder, bits):
    write("c.info", 'data { train "bits.npy" }  train { epochs 1 }  compare { seeds 2 }')


def test_one_thread_is_one_thread():
    command = "train c.info --out a --threads 1 --set train.epochs=100000000 --set backend.dense=openblas"
    with in_own_session(command, env=os.environ | {"OPENBLAS_NUM_THREADS": "2"}) as process:
        wait_until(Path("a/metrics.csv").exists, process)
        threads = os.listdir(f"/proc/{process.pid}/task")
        process.terminate()
    assert len(threads) == 1


@needs_mpi
def test_srun_with_pmix_is_a_launcher():
    """Only the executor `local` has the option `jobs`, so the answer names the choice before MPI is started."""
    srun = {"PMIX_RANK": "1", "SLURM_STEP_NUM_TASKS": "4"}
    command = "compare c.info --dry-run --jobs 1"
    assert 'mpi has no option "jobs"' in run(command, 2, srun).stderr
    run(f"{command} --shard 1/4", env=srun)
    run(command, env=srun | {"SLURM_STEP_NUM_TASKS": "1"})
    run(command, env={"SLURM_STEP_NUM_TASKS": "4"})


def threads_of_jobs(folder):
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            words = file.read_text().split("\0")
        except OSError:
            continue
        if "--threads" in words and any(word.startswith(f"{Path(folder).resolve()}/jobs/") for word in words):
            found.append(int(words[words.index("--threads") + 1]))
    return found


@needs_mpi
def test_ranks_share_the_cores_of_their_affinity_mask():
    core = min(os.sched_getaffinity(0))
    launcher = [*mpirun(1), "--bind-to", "none", "taskset", "-c", str(core)]
    command = "compare c.info --out a --executor mpi --threads 8 --set train.epochs=100000000"
    with in_own_session(command, launcher, env=os.environ | MPI_HERE, stderr=subprocess.DEVNULL) as process:
        wait_until(Path("a/jobs/base-seed1/metrics.csv").exists, process)
        threads = threads_of_jobs("a")
        os.killpg(process.pid, signal.SIGUSR1)
    assert threads == [1]


def test_only_the_jobs_of_a_comparison_open_the_device():
    done = run(f"compare c.info --out a --backend unopenable --plugin-path {BUILD}/test-plugins", 1)
    assert done.stderr.count("failed: the device is taken") == 2


@pytest.mark.parametrize(
    ("release", "status", "is_taken"),
    [("11.8", 0, False), ("12.6", 0, False), ("12.8", 0, True), ("13.0", 1, False), ("13.0", 0, True)],
)
def test_an_nvcc_that_cannot_do_the_work_is_passed_over(release, status, is_taken):
    Path("bin").mkdir()
    script = f'#!/bin/sh\n[ "$1" = --version ] || exit {status}\necho "Cuda compilation tools, release {release}, V0"\n'
    nvcc = Path(write("bin/nvcc", script)).resolve()
    nvcc.chmod(0o755)
    include = f'include("{ROOT}/sdk/cmake/HarmoniumPlugin.cmake")'
    write("CMakeLists.txt", f"cmake_minimum_required(VERSION 3.25)\nproject(probe NONE)\n{include}\n")
    environment = os.environ | {"CUDA_HOME": os.getcwd()}
    subprocess.run(["cmake", "-B", "build"], env=environment, check=True, capture_output=True)
    assert (f"HARMONIUM_NVCC:FILEPATH={nvcc}" in Path("build/CMakeCache.txt").read_text()) == is_taken


@pytest.mark.parametrize(
    ("flag", "reason"),
    [("-DHARMONIUM_DEVICE_CODE=OFF", "HARMONIUM_DEVICE_CODE was off"), ("", "nvcc is of CUDA 12.6, and 12.8 or later")],
)
def test_a_build_without_the_cuda_back_end_says_why(flag: str, reason: str) -> None:
    Path("toolkit/bin").mkdir(parents=True)
    Path(write("toolkit/bin/nvcc", '#!/bin/sh\necho "Cuda compilation tools, release 12.6, V0"\n')).chmod(0o755)
    lines = [
        "cmake_minimum_required(VERSION 3.25)",
        "project(probe NONE)",
        "set(HARMONIUM_PLUGIN_FOLDER lib/harmonium)",
        'set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_SOURCE_DIR}/lib/harmonium")',
        # No other nvcc of this machine is to be found.
        'set(CMAKE_FIND_ROOT_PATH "${PROJECT_SOURCE_DIR}/toolkit")',
        "set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM ONLY)",
        f'include("{ROOT}/sdk/cmake/HarmoniumPlugin.cmake")',
        f'add_subdirectory("{ROOT}/plugins/backends/cuda" cuda)',
    ]
    write("CMakeLists.txt", "\n".join(lines))
    environment = os.environ | {"CUDA_HOME": str(Path("toolkit").resolve())}
    done = subprocess.run(["cmake", "-B", "build", *flag.split()], env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and "The cuda back end is left out" in done.stdout and reason in done.stdout, (
        done.stderr
    )

    Path("bin").mkdir()
    for library in (BUILD / "lib/harmonium").glob("*.so"):
        if library.name != "backend.cuda.so":
            Path("lib/harmonium", library.name).symlink_to(library)
    program = shutil.copy(PROGRAM, "bin")
    done = subprocess.run(
        [program, "train", "c.info", "--out", "a", "--backend", "cuda"], capture_output=True, text=True
    )
    assert done.returncode == 2 and 'there is no backend "cuda" in this build, since' in done.stderr
    assert reason in done.stderr
