"""The speed yardstick on the CPU. Each function gives every peer's milliseconds for one step of a workload."""

import torch_steps
from sklearn.neural_network import BernoulliRBM
from torch import Tensor
from torch_steps import BATCH, RATE, milliseconds


def pcd(data: Tensor, batch: int = BATCH, hidden: int = 500, steps: int = 100) -> dict[str, float]:
    rows = data[: steps * batch].numpy()
    learner = BernoulliRBM(hidden, batch_size=batch, learning_rate=RATE, n_iter=1)
    return {
        "scikit-learn": milliseconds(lambda: learner.fit(rows), 1) / (len(rows) / batch),
        "torch": milliseconds(torch_steps.pcd(data, hidden, batch), steps),
    }


def gaussian(_: Tensor) -> dict[str, float]:
    return {"torch": milliseconds(torch_steps.gaussian(), 500)}


def ais(data: Tensor) -> dict[str, float]:
    return {"torch": milliseconds(torch_steps.ais(data), 200)}


def exact(_: Tensor) -> dict[str, float]:
    return {"torch": milliseconds(torch_steps.exact(), 1)}


def pseudo_likelihood(data: Tensor) -> dict[str, float]:
    return {"torch": milliseconds(torch_steps.pseudo_likelihood(data), 2)}
