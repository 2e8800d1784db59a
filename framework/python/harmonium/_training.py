"""One run of the engine, for the estimators and for `train` alike."""

import json
import sys
from collections.abc import Mapping
from typing import Any

from ._calls import Archive, Listener, VerdictWarning, warn
from ._config import Path, offer
from ._model import read_run
from ._native import core
from ._tables import Rows, coded_columns, warn_of_losses


def run(
    config: core.Config,
    rows: Rows,
    splits: Mapping[str, core.Table],
    listener: Listener,
    *,
    chooses: bool,
    takes_copies: bool = False,
    out: Path | None = None,
    existing: core.Existing = core.Existing.refuse,
) -> tuple[Archive, dict[str, str]]:
    """Gives the model, and the files of its run. `rows` are the training rows as the user gave them."""
    if not any(map(config.has, ("model.visible", "model.columns", "model.from", "preprocess", "layers"))):
        offer(config, {"model.columns.categorical": coded_columns(rows) or None})
    if listener.callback is not None:
        offer(config, {"train.monitor.every": 1})
    archive, summary, curves, resolved = listener.run(core.fit, config, splits, chooses, takes_copies, out, existing)
    others = [other["name"] for other in json.loads(archive[0].get("columns.others", "[]"))]
    warn_of_losses(rows, [name for name in others if name != archive[0].get("weight")])
    files = {"summary.json": summary, "metrics.csv": curves, "config.info": resolved}
    return archive, files | (read_run(out) if out is not None else {})


def conclude(listener: Listener, verdict: Mapping[str, Any] | None) -> None:
    """Raises what has stopped the run, or else gives its warnings. The model is safe by now."""
    listener.finish()
    if verdict is None:
        return
    if listener.verbose and verdict["value"] is not None:
        print(
            f"Verdict: {verdict['quantity']} is {verdict['value']:.5g} nats a row on the {verdict['split']} rows",
            f"({verdict['method']})",
            file=sys.stderr,
        )
    for warning in verdict["warnings"]:
        warn(f"{warning['code']}: {warning['text']}", VerdictWarning)
