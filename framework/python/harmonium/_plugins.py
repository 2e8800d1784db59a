"""Samplers, measures and objectives that are written in Python."""

import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._native import core

States = NDArray[np.float32]
Seed = tuple[int, int]


@dataclass(frozen=True)
class Gradient:
    """Derivatives by the weights and by each layer's parameters, which add and scale as one vector.

    `visible` and `hidden` have a row for each parameter of a unit, the bias first. One vector stands for the biases.
    """

    weights: NDArray[Any]
    visible: NDArray[Any]
    hidden: NDArray[Any]
    # So that a NumPy number on the left leaves the product to this class.
    __array_ufunc__: ClassVar[None] = None

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return iter((self.weights, self.visible, self.hidden))

    def __add__(self, other: "Gradient") -> "Gradient":
        return Gradient(*map(_padded_sum, self, other))

    def __mul__(self, factor: float) -> "Gradient":
        return Gradient(*(factor * part for part in self))

    __rmul__ = __mul__

    def __neg__(self) -> "Gradient":
        return self * -1

    def __sub__(self, other: "Gradient") -> "Gradient":
        return self + -other


def _padded_sum(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    fewer, more = sorted((np.atleast_2d(first), np.atleast_2d(second)), key=len)
    return np.concatenate([more[: len(fewer)] + fewer, more[len(fewer) :]])


class Plugin:
    #: Its name in configs; by default the class's own.
    name: ClassVar[str]
    #: Each option with its default. An instance has its value as an attribute of that name.
    options: ClassVar[Mapping[str, bool | int | float | str]] = {}

    def require_applicable(self, rbm: core.Machine) -> None:
        """Raises a ValueError if it does not apply to this model."""


class Sampler(Plugin):
    """Keeps chains that stand for the model's distribution. A checkpoint holds its arrays and numbers.

    Its options are a class attribute, as in `options = {"beta": 1.0}`, and an instance has each as an attribute.

    >>> import harmonium
    >>> class Gibbs(harmonium.Sampler):
    ...     def start(self, rbm, chains, rng):
    ...         self.hidden = rbm.sample_hidden(rbm.sample_base(chains))
    ...     def advance(self, rbm, data, rng):
    ...         for _ in range(self.steps):
    ...             visible = rbm.sample_visible(self.hidden)
    ...             self.hidden = rbm.sample_hidden(visible)
    ...         return visible
    >>> "failed" in set(harmonium.check(Gibbs).verdict)
    False
    """

    #: Whether the samples miss the model's distribution even when it stays fixed for ever.
    biased: ClassVar[bool] = False
    #: The option that every sampler has: the sweeps for each update.
    steps: int

    def start(self, rbm: core.Machine, chains: int, rng: np.random.Generator) -> None:
        """Makes `chains` chains."""
        raise NotImplementedError(f"{type(self).__name__} needs the method start(self, rbm, chains, rng)")

    def advance(self, rbm: core.Machine, data: States | None, rng: np.random.Generator) -> ArrayLike:
        """Gives the chains' next visible states. `data` is the minibatch, or None if the model is only sampled."""
        raise NotImplementedError(f"{type(self).__name__} needs the method advance(self, rbm, data, rng)")


class Measure(Plugin):
    """A quantity of a model on rows, for `evaluate` and `train.monitor`.

    >>> import harmonium
    >>> class Activity(harmonium.Measure):
    ...     def measure(self, rbm, rows, rng):
    ...         return rbm.hidden_means(rows).mean()
    >>> set(harmonium.check(Activity).verdict)
    {'passed'}
    """

    better: ClassVar[Literal["higher", "lower", "neither"]] = "neither"
    #: If so, `check` compares it with the exact one.
    is_log_likelihood: ClassVar[bool] = False

    def measure(self, rbm: core.Machine, rows: States, rng: np.random.Generator) -> float | Mapping[str, float]:
        """Gives the value; or several numbers by name, of which "value" is the main one and "stderr" its error."""
        raise NotImplementedError(f"{type(self).__name__} needs the method measure(self, rbm, rows, rng)")


class Objective(Measure):
    """What a model is trained on, as `train.estimator`. With a `measure` it has a value too, and `check` compares the
    gradient with that one's finite differences. A checkpoint holds its arrays and numbers.

    >>> import harmonium
    >>> class Contrast(harmonium.Objective):
    ...     better = "higher"
    ...     def measure(self, rbm, rows, rng):
    ...         return (rbm.free_energy(rng.permuted(rows, axis=0)) - rbm.free_energy(rows)).mean()
    ...     def gradient(self, rbm, rows, rng):
    ...         return rbm.free_energy_gradient(rng.permuted(rows, axis=0)) - rbm.free_energy_gradient(rows)
    >>> set(harmonium.check(Contrast).verdict)
    {'passed'}
    """

    def gradient(self, rbm: core.Machine, rows: States, rng: np.random.Generator) -> Gradient:
        """Gives the direction in which the minibatch's mean value improves: the negated gradient of a loss."""
        raise NotImplementedError(f"{type(self).__name__} needs the method gradient(self, rbm, rows, rng)")


AnyPlugin = TypeVar("AnyPlugin", bound=type[Plugin])
_classes: dict[tuple[str, str], type[Plugin]] = {}


def name_of(plugin: type[Plugin]) -> str:
    return str(vars(plugin).get("name", plugin.__name__))


def register(plugin: AnyPlugin) -> AnyPlugin:
    """Makes a plugin class known by its name, in the place of any other. It serves as a decorator."""
    if not (isinstance(plugin, type) and issubclass(plugin, Sampler | Measure)):
        raise TypeError(f"{plugin!r} is no class that derives from harmonium.Sampler, Measure or Objective")
    is_sampler = issubclass(plugin, Sampler)
    key = ("sampler" if is_sampler else "estimator", name_of(plugin))
    if _classes.get(key) is not plugin:
        enter = core.register_sampler if is_sampler else core.register_measure
        if issubclass(plugin, Objective):
            enter = core.register_objective if plugin.measure is Measure.measure else core.register_measured_objective
        enter(key[1], dict(plugin.options))
        _classes[key] = plugin
    return plugin


class Adapter:
    """What the compiled module calls."""

    def __init__(self, kind: str, name: str, options: dict[str, str]) -> None:
        self.plugin: Any = _classes[kind, name]()
        self.options = {**({"steps": 0} if kind == "sampler" else {}), **self.plugin.options}
        for option, default in self.options.items():
            text = options[option]
            setattr(self.plugin, option, text == "true" if isinstance(default, bool) else type(default)(text))
        self.chains = 0

    @property
    def biased(self) -> bool:
        return bool(self.plugin.biased)

    @property
    def better(self) -> int:
        return ["higher", "lower", "neither"].index(self.plugin.better)

    @property
    def is_log_likelihood(self) -> bool:
        return bool(self.plugin.is_log_likelihood)

    def start(self, rbm: core.Machine, seed: Seed, chains: int) -> None:
        self.chains = chains
        self.plugin.start(rbm, chains, np.random.default_rng(seed))

    def advance(self, rbm: core.Machine, seed: Seed, data: States | None) -> States:
        samples = np.ascontiguousarray(self.plugin.advance(rbm, data, np.random.default_rng(seed)), dtype=np.float32)
        if samples.ndim != 2 or len(samples) != self.chains:
            raise ValueError(
                f"{type(self.plugin).__name__}.advance gave the shape {samples.shape}; "
                f"return one row of visible states for each of the {self.chains} chains"
            )
        return samples

    def refusal(self, rbm: core.Machine, _seed: Seed, _nothing: None) -> str:
        try:
            self.plugin.require_applicable(rbm)
        except ValueError as error:
            return str(error) or "it does not apply to this model"
        return ""

    def measure(self, rbm: core.Machine, seed: Seed, rows: States) -> dict[str, float]:
        found = self.plugin.measure(rbm, rows, np.random.default_rng(seed))
        return {
            name: float(value) for name, value in (found if isinstance(found, Mapping) else {"value": found}).items()
        }

    def gradient(self, rbm: core.Machine, seed: Seed, rows: States) -> list[States]:
        found = self.plugin.gradient(rbm, rows, np.random.default_rng(seed))
        if not isinstance(found, Gradient):
            raise TypeError(
                f"{type(self.plugin).__name__}.gradient gave a {type(found).__name__}; "
                "return harmonium.Gradient(weights, visible, hidden)"
            )
        return [np.ascontiguousarray(part, dtype=np.float32).reshape(-1, np.shape(part)[-1]) for part in found]

    # This is no pickle, since to resume a stranger's run must not run their code.
    def save(self) -> bytes:
        file = io.BytesIO()
        kept: dict[str, Any] = {
            name: value
            for name, value in vars(self.plugin).items()
            if isinstance(value, np.ndarray | np.number | int | float) and name not in self.options
        }
        np.savez(file, **kept)
        return file.getvalue()

    def restore(self, saved: bytes) -> None:
        for name, value in np.load(io.BytesIO(saved)).items():
            setattr(self.plugin, name, value.item() if value.ndim == 0 else value)
