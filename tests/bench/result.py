#!/usr/bin/env python3
"""result.py BIN_DIR: the processor seconds that one recipe for static MNIST takes in Harmonium and in PyTorch.

A folder of HARMONIUM_DATA holds mnist-static. Each side has one thread, and Harmonium measures both models.
"""

import json
import os
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

EPOCHS, SWEEPS, RATE, DECAY, L1B, HIDDEN, BATCH = 40, 4, 0.3, 2e-5, 0.007, 500, 100
MEASURE = ["--with", "ais", "--set", "evaluate.ais.chains=100", "--set", "evaluate.ais.steps=10000"]


def find(split: str) -> Path:
    name = f"mnist-static/binarized_mnist_{split}.mat"
    for folder in os.environ.get("HARMONIUM_DATA", "").split(":"):
        if Path(folder, name).exists():
            return Path(folder, name).absolute()
    sys.exit(f"error: no folder of HARMONIUM_DATA holds {name}")


def train_in_torch(model: Path) -> None:
    """Centered PCD with a falling rate and both penalties. Its parameters replace those in the model file."""
    import scipy.io
    import torch
    from torch_steps import draw

    torch.set_num_threads(1)
    data = torch.from_numpy(scipy.io.loadmat(find("train"))["X"]).float()
    mu = data.mean(0)
    w, b, c = torch.randn(784, HIDDEN) * 0.01, mu.logit(1e-5), torch.zeros(HIDDEN)
    h, lam = torch.zeros(BATCH, HIDDEN), torch.full((HIDDEN,), 0.5)
    updates = EPOCHS * len(data) // BATCH
    batches = (batch for _ in range(EPOCHS) for batch in torch.randperm(len(data)).split(BATCH))
    for update, batch in enumerate(batches):
        for left in reversed(range(SWEEPS)):
            v = draw(torch.addmm(b, h, w.T).sigmoid_())
            both = torch.cat([data[batch], v]) if left == 0 else v
            means = torch.addmm(c, both, w).sigmoid_()
            h = draw(means[-BATCH:])
        lam.lerp_(means[:BATCH].mean(0), 0.01)
        both.sub_(mu)
        means.sub_(lam)[BATCH:].neg_()
        rate = RATE * (1 - update / updates)
        step = w.sign().mul_(w.abs().sum(0).mul_(-L1B / 784)).add_(w, alpha=-DECAY)
        step.addmm_(both.T, means, beta=rate, alpha=rate / BATCH)
        w.add_(step)
        b.add_(both[:BATCH].sum(0) - both[BATCH:].sum(0), alpha=rate / BATCH).addmv_(step, lam, alpha=-1)
        c.add_(means.sum(0), alpha=rate / BATCH).addmv_(step.T, mu, alpha=-1)

    stored = bytearray(model.read_bytes())
    start = 8 + struct.unpack_from("<Q", stored)[0]
    entries = json.loads(stored[8:start])
    base = torch.addmm(c, data[:5000], w).sigmoid_().mean(0).logit(1e-5)
    for name, values in {"weights": w, "visible.bias": b, "hidden.bias": c, "hidden.base.bias": base}.items():
        first, end = entries[f"layers.0.{name}"]["data_offsets"]
        stored[start + first : start + end] = values.numpy().tobytes()
    model.write_bytes(stored)


def main() -> None:
    program = Path(sys.argv[1], "harmonium")
    with tempfile.TemporaryDirectory() as scratch:
        config, run = Path(scratch, "recipe.info"), Path(scratch, "run")
        config.write_text(
            f'data {{ train "{find("train")}" }}  model {{ hidden bernoulli {{ units {HIDDEN} }} }}  verdict false\n'
            f"train {{ epochs {EPOCHS}  sampler pcd {{ steps {SWEEPS} }}  optimizer sgd {{ rate {RATE} }}\n"
            f"weight_decay {DECAY}  l1b {L1B}  monitor {{ every 0 }} }}  evaluate {{ }}\n"
        )
        model = run / "model.safetensors"
        sides: dict[str, list[str | Path]] = {
            "Harmonium": [program, "train", config, "--out", run, "--threads", "1", "--quiet"],
            "PyTorch": [sys.executable, __file__, "--torch", model],
        }
        for side, command in sides.items():
            start = os.times().children_user
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            print(f"{side}: {os.times().children_user - start:.0f} s", flush=True)
            subprocess.run([program, "evaluate", model, "--data", find("test"), "--quiet", *MEASURE], check=True)


if __name__ == "__main__":
    if sys.argv[1] == "--torch":
        train_in_torch(Path(sys.argv[2]))
    else:
        main()
