"""A run that was stored before a key existed resumes as if that key had its default."""

import json
import re
import struct
import zlib
from pathlib import Path

import pytest
from program import BUILD, refused, run, snapshot, write

CONFIG = """
data { train "bits.npy" }
model { hidden { units 4 } }
train { epochs 3  schedule constant  sampler faulty }
compare { seeds 2 }
"""
# Of the host, a reader, a back end, a plugin from elsewhere, and one that the data settles; each with
# a value that is not its default.
KEYS = {
    "train.weight_decay": "0.1",
    "model.init.tau": "0.2",
    "data.train.missing": "drop",
    "backend.dense": "own",
    "train.sampler.standard": "false",
    "train.sampler.chains": "7",
}


@pytest.fixture(autouse=True)
def config(own_folder, bits, monkeypatch):
    monkeypatch.setenv("HARMONIUM_PLUGIN_PATH", str(BUILD / "test-plugins"))
    write("c.info", CONFIG)


def make_older(folder):
    config = Path(folder, "config.info").read_text()
    config, sections = re.subn(r"^ +init \{[^}]*\}\n", "", config, flags=re.M)
    config, lines = re.subn(r"^ +(weight_decay|missing|dense|standard|chains) .*\n", "", config, flags=re.M)
    assert (sections, lines) == (1, 5)
    write(f"{folder}/config.info", config)
    raw = Path(folder, "checkpoint.safetensors").read_bytes()
    start = 8 + struct.unpack_from("<Q", raw)[0]
    entries = json.loads(raw[8:start])
    entries["__metadata__"]["training.config"] = config
    header = json.dumps(entries).encode()
    write(f"{folder}/checkpoint.safetensors", struct.pack("<Q", len(header)) + header + raw[start:])
    return config


def test_a_run():
    run("train c.info --out a")
    make_older("a")
    for key, value in KEYS.items():
        refused(f"train c.info --out a --resume --set {key}={value}", f"{key} was ", f"is now {value}")
    refused("train c.info --out a --resume --set train.sparsity=0.1", "train.sparsity was not set")
    assert "resuming after update 9" in run("train c.info --out a --resume --set train.epochs=5").stderr
    run("train c.info --out whole --set train.epochs=5")
    assert Path("a/model.safetensors").read_bytes() == Path("whole/model.safetensors").read_bytes()


def test_a_run_that_names_the_former_options_of_the_back_end():
    run("train c.info --out a --set backend.precision=float32")
    refused("train c.info --out a --resume", "backend.precision was float32")
    raw = Path("a/checkpoint.safetensors").read_bytes()
    start = 8 + struct.unpack_from("<Q", raw)[0]
    header = raw[8:start].replace(b"precision float32", b"precision float32 amx true fuse true")
    write("a/checkpoint.safetensors", struct.pack("<Q", len(header)) + header + raw[start:])
    assert "resuming after update 9" in run("train c.info --out a --resume --set train.epochs=5").stderr


def test_a_comparison_keeps_its_finished_jobs():
    run("compare c.info --out a")
    manifest, results = json.loads(Path("a/comparison.json").read_text()), Path("a/results.csv").read_text()
    for job in manifest["jobs"]:
        job["stamp"] = f"{zlib.crc32(make_older('a/jobs/' + job['name']).encode())} {job['fingerprint']}"
        write(f"a/jobs/{job['name']}/stamp.txt", job["stamp"])
    write("a/comparison.json", json.dumps(manifest))
    jobs = snapshot("a/jobs")
    refused("compare c.info --out a --resume --set train.weight_decay=0.1", "train.weight_decay was 0")
    for shard in ("--shard 1/2", ""):
        assert "Running 0 of 2" in run(f"compare c.info --out a --resume {shard}").stderr
        assert snapshot("a/jobs") == jobs and Path("a/results.csv").read_text() == results
    assert "Running 2 of 2" in run("compare c.info --out a --resume --set train.epochs=5").stderr
    run("compare c.info --out whole --set train.epochs=5")
    assert Path("a/results.csv").read_text() == Path("whole/results.csv").read_text()
