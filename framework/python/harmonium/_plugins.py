"""Samplers and measures that are written in Python."""

import io
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._native import core

States = NDArray[np.float32]
Seed = tuple[int, int]


class Plugin:
    #: Its name in configs; by default the class's own.
    name: ClassVar[str]
    #: Each option with its default. An instance has its value as an attribute of that name.
    options: ClassVar[Mapping[str, bool | int | float | str]] = {}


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
    >>> set(harmonium.check(Gibbs).verdict)
    {'passed'}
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

    def require_applicable(self, rbm: core.Machine) -> None:
        """Raises a ValueError if it does not apply to this model."""

    def measure(self, rbm: core.Machine, rows: States, rng: np.random.Generator) -> float | Mapping[str, float]:
        """Gives the value; or several numbers by name, of which "value" is the main one and "stderr" its error."""
        raise NotImplementedError(f"{type(self).__name__} needs the method measure(self, rbm, rows, rng)")


AnyPlugin = TypeVar("AnyPlugin", bound=type[Plugin])
_classes: dict[tuple[str, str], type[Plugin]] = {}


def name_of(plugin: type[Plugin]) -> str:
    return str(vars(plugin).get("name", plugin.__name__))


def register(plugin: AnyPlugin) -> AnyPlugin:
    """Makes a Sampler or a Measure known by its name, in the place of any other. It serves as a decorator."""
    if not (isinstance(plugin, type) and issubclass(plugin, Sampler | Measure)):
        raise TypeError(f"{plugin!r} is no class that derives from harmonium.Sampler or harmonium.Measure")
    is_sampler = issubclass(plugin, Sampler)
    key = ("sampler" if is_sampler else "estimator", name_of(plugin))
    if _classes.get(key) is not plugin:
        (core.register_sampler if is_sampler else core.register_measure)(key[1], dict(plugin.options))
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
