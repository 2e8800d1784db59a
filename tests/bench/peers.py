"""The speed yardstick on the CPU. Each function gives every peer's milliseconds for one step of a workload."""

import numpy_steps
import torch
import torch_steps
from sklearn.neural_network import BernoulliRBM
from torch import Tensor
from torch_steps import BATCH, RATE, milliseconds


def pcd(data: Tensor, batch: int = BATCH, hidden: int = 500, steps: int = 50, sweeps: int = 1) -> dict[str, float]:
    times = {
        "torch": milliseconds(torch_steps.pcd(data, hidden, batch, sweeps), steps),
        "numpy": milliseconds(numpy_steps.pcd(data.numpy(), hidden, batch, sweeps), steps),
    }
    if (batch, hidden) == (BATCH, 500):
        # Slow on a processor that has no instructions for it.
        times["bfloat16"] = milliseconds(torch_steps.pcd(data, hidden, batch, sweeps, torch.bfloat16), 1 + 1 // sweeps)
    if sweeps == 1:
        rows = data[: steps * batch].numpy()
        learner = BernoulliRBM(hidden, batch_size=batch, learning_rate=RATE, n_iter=1)
        times["sklearn"] = milliseconds(lambda: learner.fit(rows), 1) / (len(rows) / batch)
    return times


def potts(data: Tensor, classes: int) -> dict[str, float]:
    return {"torch": milliseconds(torch_steps.potts(data, classes), 10)}


def conv(data: Tensor) -> dict[str, float]:
    return {"torch": milliseconds(torch_steps.conv(data), 5)}


def gaussian(_: Tensor) -> dict[str, float]:
    return {"torch": milliseconds(torch_steps.gaussian(), 200), "numpy": milliseconds(numpy_steps.gaussian(), 200)}


def ais(data: Tensor) -> dict[str, float]:
    return {"torch": milliseconds(torch_steps.ais(data), 50), "numpy": milliseconds(numpy_steps.ais(data.numpy()), 50)}


def exact(_: Tensor) -> dict[str, float]:
    return {"torch": milliseconds(torch_steps.exact(), 1)}


def pseudo_likelihood(data: Tensor) -> dict[str, float]:
    return {"torch": milliseconds(torch_steps.pseudo_likelihood(data), 2)}
