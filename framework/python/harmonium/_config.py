"""Python's values as configs."""

import json
import os
from collections.abc import Mapping
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from sklearn.utils import check_random_state

from ._native import core
from ._plugins import name_of, register

Path: TypeAlias = str | os.PathLike[str]
#: A config file, or its content as nested dicts, whose keys may be dotted paths.
ConfigLike: TypeAlias = Mapping[Any, Any] | Path | None
RandomState: TypeAlias = int | np.random.RandomState | None


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple | range | np.ndarray):
        return [_plain(item) for item in value]
    if isinstance(value, type):
        return name_of(register(value))
    if isinstance(value, np.generic):
        return _plain(value.item())
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, bool):
        return value
    if isinstance(value, str | int | float):
        return str(value)
    raise TypeError(f"a config holds words, numbers, paths, lists, dicts and plugin classes, but not {value!r}")


def to_config(config: ConfigLike, settings: Mapping[str, Any] | None = None) -> core.Config:
    """`settings` override the config, as --set does. Those that are None are left out."""
    if isinstance(config, str | os.PathLike):
        tree = core.Config.read(config)
    elif config is None or isinstance(config, Mapping):
        tree = core.Config.from_json(json.dumps(_plain(config or {}), ensure_ascii=False))
    else:
        raise TypeError(f"a config is a dict or the path of a file, and no {type(config).__name__}; rows go to data=")
    if settings:
        tree.overlay(to_config(settings))
    return tree


def offer(config: core.Config, settings: Mapping[str, Any]) -> None:
    """Sets what the config leaves open."""
    config.overlay(to_config({path: value for path, value in settings.items() if not config.has(path)}))


def seed_of(random_state: RandomState) -> int | None:
    """A whole number is the seed itself, as on the command line."""
    if random_state is None or isinstance(random_state, Integral):
        return random_state if random_state is None else int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def existing_policy(resume: bool, force: bool) -> core.Existing:
    if resume and force:
        raise ValueError("resume goes on with the folder's run, and force replaces it; choose one")
    return core.Existing.resume if resume else core.Existing.replace if force else core.Existing.refuse
