"""What Python hears of a call into the engine, and how it stops one."""

import atexit
import inspect
import os
import re
import sys
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from numpy.typing import NDArray
from tqdm import tqdm

from ._config import Path, offer
from ._native import core

#: Folders that are searched for plugins before those of HARMONIUM_PLUGIN_PATH and the bundled ones.
plugin_path: list[Path] = []

#: The content of a model file: its metadata, and its entries.
Archive: TypeAlias = tuple[dict[str, str], dict[str, NDArray[Any]]]
Result = TypeVar("Result")


class HarmoniumWarning(UserWarning):
    """A reason to distrust a result."""


class VerdictWarning(HarmoniumWarning):
    """A warning of the verdict. Its text begins with its code."""


@dataclass(frozen=True)
class Epoch:
    """What the monitors have found after an epoch."""

    #: Empty outside a stack.
    layer: str
    epoch: int
    update: int
    #: Spent on updates alone.
    seconds: float
    #: By split and estimator, as in "validation.exact".
    values: dict[str, float]


#: It stops the training by returning True.
Callback: TypeAlias = Callable[[Epoch], bool | None]


def warn(message: str, category: type[Warning] = HarmoniumWarning) -> None:
    """Warns at the user's own line."""
    level, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] in ("harmonium", "sklearn"):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


LEARN_ROWS = 'pass objective="likelihood", or objective={"type": "discriminative", "generative": 0.1}'

#: The engine's messages name the command's cures. These are Python's, by a pattern in the message.
_CURES = {
    "data.ignore": "leave a column out with X.drop(columns=...), and add one that is unknown as NaN",
    "data.skip": "rename a column with X.rename(columns=...)",
    "--force": "pass resume=True or force=True",
    "train.optimizer.rate": "an estimator's train.optimizer.rate is learning_rate",
    "missing to drop": 'drop the rows with missing values, or pass objective="likelihood"',
    "needs the probability of a row": LEARN_ROWS,
    r"row \d": "rows count from 1 here, so row n is X.iloc[n - 1]",
}


class _Daemons:
    """Python ends a daemon thread wherever it asks for the GIL, which within the engine would abort the process. So
    their calls are stopped before the interpreter ends."""

    def __init__(self) -> None:
        self.is_ending = False
        self.running = 0
        self.changed = threading.Condition()
        atexit.register(self.end)

    def check(self) -> None:
        if self.is_ending and threading.current_thread().daemon:
            raise SystemExit

    def count(self, change: int) -> None:
        if threading.current_thread().daemon:
            with self.changed:
                self.running += change
                self.changed.notify_all()

    def end(self) -> None:
        with self.changed:
            self.is_ending = True
            self.changed.wait_for(lambda: self.running == 0, timeout=10)


_daemons = _Daemons()


class Listener:
    """Follows calls. It keeps their warnings and whatever has stopped them for `finish`, so that no result is lost."""

    def __init__(self, verbose: int = 0, callback: Callback | None = None) -> None:
        self.verbose = verbose
        self.callback = callback
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.failure: BaseException | None = None
        self.bar: Any = None

    def run(self, function: Callable[..., Result], config: core.Config, *arguments: Any) -> Result:
        # joblib gives each of its workers a share of the cores by this variable.
        if (share := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
            offer(config, {"threads": share})
        _daemons.count(1)
        try:
            _daemons.check()
            # The user may have given the package's attribute a new list.
            return function(core.Call(config, sys.modules["harmonium"].plugin_path, self), *arguments)
        except KeyboardInterrupt as stop:
            raise (self.failure or stop) from None
        except (ValueError, RuntimeError) as error:
            for cure in (cure for pattern, cure in _CURES.items() if re.search(pattern, str(error))):
                error.add_note(f"In Python, {cure}.")
            raise
        finally:
            _daemons.count(-1)
            self.close_bar()

    def finish(self) -> None:
        if self.failure is not None:
            raise self.failure
        for message in self.warnings:
            warn(message)

    def close_bar(self) -> None:
        if self.bar is not None:
            self.bar.close()
            self.bar = None

    def on_progress(self, task: str, share: float) -> None:
        _daemons.check()
        if not self.verbose or not task:
            return
        if self.bar is None or self.bar.desc != task or share < self.bar.n:
            self.close_bar()
            layout = "{desc} {percentage:3.0f}% |{bar:30}| {remaining} left{postfix}"
            self.bar = tqdm(desc=task, total=1, initial=share, leave=False, bar_format=layout, miniters=0)
        self.bar.update(share - self.bar.n)

    def on_epoch(
        self, layer: str, epoch: int, update: int, seconds: float, values: dict[str, float], model: Archive | None
    ) -> bool:
        if self.bar is not None:
            self.bar.set_postfix(values, refresh=False)
        return self.callback is not None and bool(self.callback(Epoch(layer, epoch, update, seconds, values)))

    def on_notice(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)
            if self.verbose:
                tqdm.write(f"note: {message}", file=sys.stderr)

    def on_warning(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)


def ask(function: Callable[..., Result], config: core.Config, *arguments: Any, verbose: int = 0) -> Result:
    listener = Listener(verbose)
    result = listener.run(function, config, *arguments)
    listener.finish()
    return result
