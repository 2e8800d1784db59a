"""The workloads as a careful PyTorch user writes them, in float32 on the default device."""

import gzip
import statistics
import time
from collections.abc import Callable
from itertools import cycle
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import conv2d, conv_transpose2d, embedding_bag, logsigmoid, softplus

BATCH = 100
RATE = 0.05
Step = Callable[[], object]


def milliseconds(step: Step, repeats: int, wait: Step = lambda: None) -> float:
    """The median of five rounds after a first one. `wait` returns when the device has finished."""
    rounds = []
    for _ in range(6):
        start = time.perf_counter()
        for _ in range(repeats):
            step()
        wait()
        rounds.append((time.perf_counter() - start) / repeats * 1e3)
    return statistics.median(rounds[1:])


def grey_images(file: Path) -> Tensor:
    """The pictures of a gzipped IDX file as rows in [0, 1]."""
    pixels = torch.frombuffer(bytearray(gzip.decompress(file.read_bytes())), dtype=torch.uint8, offset=16)
    return (pixels.reshape(-1, 784) / 255).to(torch.get_default_device())


def draw(probabilities: Tensor) -> Tensor:
    return torch.rand_like(probabilities).lt_(probabilities)


def parameters(visible: int, hidden: int) -> tuple[Tensor, Tensor, Tensor]:
    return torch.randn(visible, hidden) * 0.01, torch.zeros(visible), torch.zeros(hidden)


def pcd(
    data: Tensor, hidden: int = 500, batch: int = BATCH, sweeps: int = 1, factors: torch.dtype = torch.float32
) -> Step:
    """One PCD update with as many chains as the batch has rows, the plain gradient and no momentum.

    The parameters are float32, and products read copies of the type `factors`.
    """
    (w, b, c), batches = parameters(data.shape[1], hidden), cycle(data.to(factors).split(batch))
    h = torch.zeros(batch, hidden, dtype=factors)

    def update() -> None:
        x, weights, visible_bias, hidden_bias = next(batches), w.to(factors), b.to(factors), c.to(factors)
        for left in reversed(range(sweeps)):
            v = draw(torch.addmm(visible_bias, h, weights.T).float().sigmoid_()).to(factors)
            rows = torch.cat([x, v]) if left == 0 else v
            means = torch.addmm(hidden_bias, rows, weights).float().sigmoid_()
            h.copy_(draw(means[-batch:]))
        means[batch:].neg_()
        if factors == torch.float32:
            w.addmm_(rows.T, means, alpha=RATE / batch)
        else:
            w.add_(rows.T @ means.to(factors), alpha=RATE / batch)
        b.add_((x - v).sum(0), alpha=RATE / batch)
        c.add_(means.sum(0), alpha=RATE / batch)

    return update


def conv(data: Tensor, filters: int = 16, size: int = 5) -> Step:
    """The same for a convolutional machine on pictures of 28 x 28."""
    w, b, c = torch.randn(filters, 1, size, size) * 0.1, torch.zeros(1, 28, 28), torch.zeros(filters)
    batches = cycle(data.reshape(-1, 1, 28, 28).split(BATCH))
    h = torch.zeros(BATCH, filters, 29 - size, 29 - size)
    rate = RATE / BATCH / h[0, 0].numel()

    def update() -> None:
        x, v = next(batches), draw(conv_transpose2d(h, w).add_(b).sigmoid_())
        rows = torch.cat([x, v])
        means = conv2d(rows, w, c).sigmoid_()
        h.uniform_().lt_(means[BATCH:])
        means[BATCH:].neg_()
        w.add_(torch.nn.grad.conv2d_weight(rows, w.shape, means), alpha=rate)
        b.add_((x - v).sum(0), alpha=RATE / BATCH)
        c.add_(means.sum((0, 2, 3)), alpha=rate)

    return update


def potts(data: Tensor, classes: int) -> Step:
    """One PCD-10 update of one-hot variables and 100 binary units, batch 100."""
    (w, b, c), batches, h = parameters(data.shape[1], 100), cycle(data.split(BATCH)), torch.zeros(BATCH, 100)
    firsts = torch.arange(0, data.shape[1], classes)

    def update() -> None:
        for _ in range(10):
            sums = torch.addmm(b, h, w.T).exp_().view(BATCH, -1, classes).cumsum(2)
            chosen = torch.searchsorted(sums, torch.rand(BATCH, len(firsts), 1) * sums[:, :, -1:]).squeeze(2) + firsts
            q = embedding_bag(chosen, w, mode="sum").add_(c).sigmoid_()
            h.copy_(draw(q))
        x = next(batches)
        v, p = torch.zeros_like(x).scatter_(1, chosen, 1), torch.addmm(c, x, w).sigmoid_()
        w.addmm_(torch.cat([x, v]).T, torch.cat([p, -q]), alpha=RATE / BATCH)
        b.add_((x - v).sum(0), alpha=RATE / BATCH)
        c.add_((p - q).sum(0), alpha=RATE / BATCH)

    return update


def gaussian(size: int = 196, rows: int = 50_000) -> Step:
    """One CD-1 update, as many Gaussian as binary units, batch 100, unit variance held fixed."""
    (w, b, c), batches = parameters(size, size), cycle(torch.randn(rows, size).split(BATCH))
    c -= 4.6

    def update() -> None:
        x = next(batches)
        p = torch.addmm(c, x, w).sigmoid_()
        v = torch.addmm(b, draw(p), w.T).add_(torch.randn_like(x))
        q = torch.addmm(c, v, w).sigmoid_()
        w.addmm_(x.T, p, alpha=RATE / BATCH).addmm_(v.T, q, alpha=-RATE / BATCH)
        b.add_((x - v).sum(0), alpha=RATE / BATCH)
        c.add_((p - q).sum(0), alpha=RATE / BATCH)

    return update


def ais(data: Tensor) -> Step:
    """One annealing step, 784 x 500, 100 chains."""
    (w, b, c), v, log_weights = parameters(784, 500), data[:BATCH].clone(), torch.zeros(BATCH, dtype=torch.float64)
    base, before, after = data.mean(0).logit(1e-3), 0.5, 0.5001

    def step() -> None:
        field = torch.addmm(c, v, w)
        log_weights.add_(
            (softplus(after * field) - softplus(before * field)).sum(1) + (after - before) * (v @ (b - base))
        )
        h = draw(field.mul_(after).sigmoid_())
        v.copy_(draw(torch.addmm(torch.lerp(base, b, after), h, w.T, alpha=after).sigmoid_()))

    return step


def exact() -> Step:
    """Exact log Z, 784 x 20."""
    w, b, c = parameters(784, 20)
    blocks = (torch.arange(2**20)[:, None] >> torch.arange(20) & 1).float().split(512)

    def log_z() -> Tensor:
        return torch.cat([softplus(torch.addmm(b, h, w.T)).sum(1) + h @ c for h in blocks]).logsumexp(0)

    return log_z


def pseudo_likelihood(data: Tensor) -> Step:
    """One update by the full pseudo-likelihood, 784 x 500, batch 100."""
    leaves = [p.requires_grad_() for p in parameters(784, 500)]
    (w, b, c), batches, optimizer = leaves, cycle(data.split(BATCH)), torch.optim.SGD(leaves, RATE)

    def update() -> None:
        optimizer.zero_grad()
        for x in next(batches).split(4):
            sign, field = 1 - 2 * x, x @ w + c
            flipped = softplus(field[:, None] + sign[:, :, None] * w).sum(2)
            (-logsigmoid(softplus(field).sum(1, keepdim=True) - flipped - sign * b).sum() / BATCH).backward()
        optimizer.step()

    return update
