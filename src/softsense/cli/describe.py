"""Results as the commands print them: for a person, or as JSON."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from softsense.cli import output
from softsense.cli.flags import with_flags
from softsense.names import with_unit

if TYPE_CHECKING:
    import pandas as pd

    from softsense.scoring import Backtest
    from softsense.sensor import Replay, SoftSensor

_LISTED = 8


def sensor(sensor: "SoftSensor", as_json: bool, concerns: tuple[str, ...] = ()) -> None:
    from softsense.wording import fact

    summary, gains, left_out = sensor.summary(), sensor.gains(), sensor.left_out()
    if as_json:
        output.as_json(
            summary
            | {
                "units": sensor.units,
                "gains": _records(gains.reset_index()),
                "regime_gains": sensor.regime_gains().T.to_dict("list"),
                "results_left_out": _records(left_out),
                "notes": sensor.notes,
                "settings": sensor.settings.model_dump(mode="json", exclude_defaults=True),
            }
            | ({"concerns": concerns} if concerns else {})
        )
        return
    facts = {key.replace("_", " "): fact(value) for key, value in summary.items() if key != "inputs"}
    output.say("\n".join(f"{key:{max(map(len, facts))}}  {value}" for key, value in facts.items()) + "\n")
    _gains(sensor, gains)
    results = [f"{row.sampled_at}: {row.value:g}, {row.reason}" for row in left_out.itertuples()]
    more = [f"and {len(results) - _LISTED} more, listed by --json"] * (len(results) > _LISTED)
    output.bullets("Lab results left out", results[:_LISTED] + more)
    output.advice("Notes", sensor.notes)
    output.advice("Before deployment", concerns, "yellow")


def _gains(sensor: "SoftSensor", gains: "pd.DataFrame") -> None:
    from softsense.wording import timings

    times = timings(sensor, gains)

    def named(tag: str) -> str:
        return with_unit(tag, sensor.units.get(tag))

    rows = [
        [
            named(row.Index),
            f"{row.importance:.0%}",
            f"{row.gain:+.3g}",
            f"{1.96 * row.gain_std:.2g}",
            *times.loc[row.Index],
        ]
        for row in gains.itertuples()
    ]
    output.table(["Input", "Importance", "Gain", "+/- (95%)", "Dead time", "Lag"], rows)
    target = named(sensor.settings.target)
    output.say(f"\nA gain is the settled change in {target} for one unit more of that input alone.")
    if (local := sensor.regime_gains().loc[gains.index]).shape[1] > 1:
        output.say("Those are averages. Within each regime, the gains are:\n")
        rows = [[named(tag), *(f"{gain:+.3g}" for gain in row)] for tag, *row in local.itertuples()]
        output.table(["Input", *(f"Regime {number}" for number in local)], rows)
    wrong = gains[gains["contradicts"]]
    output.bullets(
        "Gains against expectation",
        [
            f"{row.Index}: {row.gain:+.3g}, where {row.expected_sign} was expected"
            for row in wrong.itertuples()
        ],
        "yellow",
    )


def backtest(result: "Backtest", as_json: bool) -> None:
    if as_json:
        output.as_json(result.to_dict())
        return
    scores = result.table()
    output.say(f"{result.heading}\n", "bold")
    header = ["Method", *scores.columns]
    if output.fits(header, scores.itertuples()):
        output.table(header, scores.itertuples())
    else:
        output.table(header, scores.set_axis(result.scores.index).itertuples())
        output.bullets("Methods", map(": ".join, result.scores["label"].items()))
    output.say(f"\n{with_flags(result.assumption)}\n\n{with_flags(result.verdict)}")
    output.advice("Before deployment", result.concerns, "yellow")
    output.advice("Notes", result.notes)


def replay(replay: "Replay", as_json: bool) -> None:
    from softsense.wording import count

    estimates = replay.estimates
    status, labs = estimates["status"].value_counts(), replay.labs["outcome"].value_counts()
    reasons = estimates["reason"][estimates["status"] != "good"].value_counts().head(3)
    training = int(estimates["training"].sum())
    if as_json:
        counts = {"status": status.to_dict(), "reasons": reasons.to_dict(), "lab_results": labs.to_dict()}
        output.as_json({"rows": len(estimates), "training_rows": training, **counts})
        return
    output.say(f"{count(len(estimates), 'row')}: {_counts(status)}.")
    if training:
        output.say(f"{training:,} lie in the training period, so they are no test of the sensor.")
    known = _counts(labs.rename({"repeated": "already known"}))
    output.say(f"Lab results: {known or 'none given, so none corrected the estimates'}.")
    output.bullets("Commonest reasons", [f"{reason} ({count(n, 'row')})" for reason, n in reasons.items()])


def written(paths: Iterable[Path | None], as_json: bool) -> None:
    if (names := [str(path) for path in paths if path]) and not as_json:
        output.say(f"\nWrote {' and '.join(names)}")


def _counts(counts: "pd.Series") -> str:
    return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)


def _records(table: "pd.DataFrame") -> Any:
    return json.loads(table.to_json(orient="records", date_format="iso", double_precision=15))
