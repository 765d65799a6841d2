"""Bringing stored trees from each version of a format to the next.

These work on the stored names alone, so they need no change when the code does.
"""

from typing import Any

import numpy as np

from softsense.formula import Formula

Tree = dict[str, Any]

_TIME_KEYS = {"t", "began", "now", "moved_at", "sound_at", "sampled", "reported"}
"""The names under which a snapshot of version 1 holds times."""


def model_file_1_to_2(tree: Tree) -> None:
    fitted = tree["fitted"]
    recipe, trained = fitted["recipe"], fitted["trained"]

    # The checksums of rows without times move out of the fitted sensor.
    checksums, times = fitted.pop("marks"), fitted.pop("uneven", None)
    if times is None:
        times = fitted["first_row"] + fitted["timing"]["period"] * np.arange(len(checksums))
    tree["training_rows"] = {"t": times, "checksums": checksums} if len(checksums) else None

    # Sentinels are stored by tag, so that they hold for the tags of formulas too.
    columns = zip(recipe["tags"], fitted["rules"].pop("sentinels").T, strict=False)
    recipe["sentinels"] = {tag: column[~np.isnan(column)].tolist() for tag, column in columns}
    for name in Formula(recipe["down_when"]).names if recipe["down_when"] else ():
        recipe["sentinels"].setdefault(name, tree["reading"]["sentinels"])

    ids = {serial: sample_id for sample_id, serial in trained["sample_ids"].items()}
    trained["sample_ids"] = [ids.get(serial) for serial in range(len(trained["y"]))]


def snapshot_1_to_2(tree: Tree) -> None:
    engine = tree.pop("engine")
    book, alignment = engine.pop("book"), engine["past"].pop("placement")
    # Each standing report was stored under several keys, and is now stored once.
    engine["standing"] = {str(report["serial"]): report for report in book["standing"].values()}
    # The engine's times were on the rows' own count, and are now on the training data's clock.
    _subtract_from_times(engine, alignment["shift"])
    tree["driver"] = {
        "engine": engine,
        "alignment": alignment,
        "waiting": book["waiting"],
        "last_serial": book["serial"],
    }


def _subtract_from_times(node: Any, ticks: int) -> None:
    if isinstance(node, list):
        for item in node:
            _subtract_from_times(item, ticks)
    elif isinstance(node, dict):
        for key, item in node.items():
            if key in _TIME_KEYS and item is not None:
                node[key] = item - ticks
            else:
                _subtract_from_times(item, ticks)
