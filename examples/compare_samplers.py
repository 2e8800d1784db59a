"""Sets all samplers side by side on three fixed models, and prints the table of docs/results.md.

    python3 compare_samplers.py FOLDER [planted] [genomes] [mnist]

It needs NumPy, `harmonium` on the PATH and, but for the planted model, HARMONIUM_DATA. The models stay in FOLDER.
"""

import json
import struct
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

# Each with its settings under `mixing`. The last three take far longer for a step, and so get fewer.
SAMPLERS: dict[str, dict[str, str | int]] = {
    **{f"`{name}`": {"sampler": name} for name in ["pcd", "fpcd", "cd", "pt", "cast", "ptt", "pmcmc"]},
    "`pmcmc`, as published": {"sampler": "pmcmc", "sampler.weights": "model", "sampler.resampling": "multinomial"},
    "`gwg`": {"sampler": "gwg", "steps": 400},
    "`metropolis`": {"sampler": "metropolis", "steps": 400},
    "`coupled`": {"sampler": "coupled", "steps": 100},
}
FILES = {"genomes": "genomes/805_SNP_1000G_real.hapt.gz", "mnist": "mnist/t10k-images-idx3-ubyte.gz"}
TRAINED = {
    "genomes": f"""data {{ train "{FILES["genomes"]}" {{ ignore "1 2"  label none }} }}
        model.hidden.units 16  train.epochs 100  train.statistics natural""",
    "mnist": f"""data.train "{FILES["mnist"]}"  preprocess "rescale binarize"
        model.hidden.units 100  train.epochs 20  train.optimizer.rate 0.1""",
}
PLANTED = 'data { train "planted.npy" }  model { from "planted.safetensors" }  train { epochs 0 }'


def harmonium(*arguments: str | Path) -> Any:
    command = ["harmonium", *map(str, arguments), "--threads", "1", "--json", "--quiet"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def plant(folder: Path) -> None:
    """Of 10 hidden units, the first reaches all 100 visible ones, and is on in 80% of the states."""
    random = np.random.default_rng(0)
    weights = random.normal(0, 0.4, (100, 10))
    weights[:, 0] = random.choice([-1.5, 1.5], 100)
    visible = -weights.sum(1) / 2
    hidden = -weights.sum(0) / 2
    states = np.array(list(np.ndindex(*[2] * 10)))
    masses = states @ hidden + np.logaddexp(0, states @ weights.T + visible).sum(1)
    off, on = (np.logaddexp.reduce(masses[states[:, 0] == value]) for value in (0, 1))
    hidden[0] += np.log(0.8 / 0.2) - (on - off)

    units = {"layers.0.visible": "bernoulli", "layers.0.hidden": "bernoulli"}
    entries: dict[str, Any] = {"__metadata__": {"format": "harmonium", "version": "1", **units}}
    body = b""
    for name, values in {"weights": weights, "visible.bias": visible, "hidden.bias": hidden}.items():
        span = [len(body), len(body) + 4 * values.size]
        entries[f"layers.0.{name}"] = {"dtype": "F32", "shape": values.shape, "data_offsets": span}
        body += values.astype("<f4").tobytes()
    header = json.dumps(entries).encode()
    (folder / "planted.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + body)
    harmonium(
        "sample",
        folder / "planted.safetensors",
        "--count",
        "20000",
        "--steps",
        "1",
        "--out",
        folder / "planted.npy",
        "--force",
    )


def line(model: str, sampler: str, found: dict[str, Any]) -> str:
    is_bound = any("lower bound" in warning for warning in found.get("warnings", []))
    rate = float(f"{found['effective_per_second']:.2g}")
    cells = [
        model,
        sampler,
        f"{'> ' * is_bound}{found['autocorrelation_time']:,.{1 if found['value'] < 100 else 0}f}",
        f"{'< ' * is_bound}{rate:,.{0 if rate >= 10 else 1}f}",
        f"{found['mode_jumps']:.2f}",
        f"{found['mode_share_error']:.2f}",
        f"{found['gradient_bias']:.2f} ({found['gradient_bias_floor']:.2f})",
        f"{found['gradient_variance'] / found['gradient_variance_floor']:.2f}",
    ]
    return f"| {' | '.join(cells)} |"


def compare(folder: Path, model: str) -> None:
    config, run = folder / f"{model}.info", folder / model
    if not run.exists():
        if model == "planted":
            plant(folder)
        config.write_text(PLANTED if model == "planted" else TRAINED[model])
        harmonium("train", config, "--out", run)
    for sampler, own in SAMPLERS.items():
        settings = {"steps": 2000, "clock": "processor", **own}
        flags = [f"--set=evaluate.mixing.{key}={value}" for key, value in settings.items()]
        found = harmonium(
            "evaluate", run, "--with", "mixing", "--data", FILES.get(model, folder / "planted.npy"), *flags
        )
        print(line(model, sampler, found["mixing"]), flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= {"planted", *TRAINED}:
        sys.exit(__doc__)
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    print("| Model | Sampler | τ | Effective samples a second | Jumps | Miss of a share | Bias (floor) | Variance |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for chosen in sys.argv[2:] or ["planted", *TRAINED]:
        compare(Path(sys.argv[1]), chosen)
