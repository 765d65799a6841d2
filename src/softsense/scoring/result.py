"""The result of a backtest."""

from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from softsense.names import with_unit
from softsense.scoring import concerns, lab_rates, verdict
from softsense.scoring.measures import score
from softsense.scoring.split import BacktestSplit
from softsense.scoring.suspect_results import suspect_results_dominate
from softsense.sensor import Replay, SoftSensor
from softsense.wording import count, number, percent, time_label

_WINNERS = {"better": "sensor", "worse": "this method", "unclear": "unclear", "too few": "too few"}


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """How a sensor would have done on results that it had not seen, beside other methods."""

    sensor: SoftSensor
    tested: SoftSensor
    """The sensor that was scored. It is `sensor`, unless `review` had to train a second one."""
    scores: pd.DataFrame
    """A row per method, the chosen one first."""
    results: pd.DataFrame
    """A row per scored lab result, with a column of estimates for each method."""
    lab_results: pd.DataFrame
    """Every result as finally corrected, the training period's too, and why any is suspect."""
    replay: Replay
    split: BacktestSplit
    lab_copies: tuple[str, ...]
    """The inputs that look like the lab's own results."""
    method_notes: tuple[str, ...]
    """How the other methods were tuned, or why one is not compared."""

    @property
    def target(self) -> str:
        return self.sensor.settings.target

    @property
    def unit(self) -> str:
        return self.sensor.units.get(self.target, "")

    @property
    def error_unit(self) -> str:
        """The unit of an error. An error of "1 %" would be read as one part in a hundred."""
        return "%-points" if self.unit == "%" else self.unit

    @property
    def method(self) -> str:
        return self.sensor.settings.method

    @property
    def until(self) -> Any:
        """The time, or the row, at which training ended and the test began."""
        return self.split.records.clock.time(self.split.records.until)

    @property
    def estimates(self) -> pd.DataFrame:
        """The estimate at every process row, the training period included and marked."""
        return self.replay.estimates

    @property
    def heading(self) -> str:
        """The target, and how many results trained and tested the sensor."""
        trained = count(self.tested.summary()["results"], "lab result")
        return (
            f"{with_unit(self.target, self.unit)}: trained on the data before "
            f"{time_label(self.until, self.sensor.clock)} ({trained}), scored on {len(self.results):,} after"
        )

    @property
    def assumption(self) -> str:
        """When lab results were taken to be known. Every score depends on it."""
        return f"{self.split.records.assumption} No estimate has seen the result that it is scored on."

    @cached_property
    def findings(self) -> tuple[str, ...]:
        """What the scores show, and how surely, point by point."""
        return tuple(verdict.findings(self.scores, self.judged, self.error_unit))

    @property
    def verdict(self) -> str:
        """The findings as a paragraph."""
        return " ".join(self.findings)

    @cached_property
    def concerns(self) -> tuple[str, ...]:
        """Whatever should stop deployment until it is understood."""
        return (
            *concerns.about_lab_copies(self.lab_copies),
            *concerns.about_scores(self.scores, self.judged, self._judged_results, self.error_unit),
            *concerns.about_status(self.estimates),
            *concerns.about_gains(self.sensor.gains()),
        )

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What was left out or undefined, and how the baselines were tuned."""
        notes, missing = [], self.split.missing
        if missing:
            notes.append(
                f"No estimate for {count(missing, 'lab result')}, so no method is scored on them: "
                "the unit was down, or its tags were missing."
            )
        for row in self.scores[self.scores["missing"] > missing].itertuples():
            notes.append(
                f"{row.label} had no estimate for {row.missing - missing:,} more; its last one is scored."
            )
        if rejected := self.results["rejected"].sum():
            notes.append(f"The sensor rejected {count(rejected, 'test result')}. All are scored nonetheless.")
        if zeros := (self.results["value"] == 0).sum():
            notes.append(
                f"MRE and MAXE are undefined, as they would divide by 0 at {count(zeros, 'result')}."
            )
        sensor_notes = [note for note in self.sensor.notes if note != self.split.records.assumption]
        return (*notes, *sensor_notes, *self.method_notes)

    @cached_property
    def suspects_dominate(self) -> bool:
        """Whether a few suspect results make most of the error, so that the verdict leaves them out."""
        return suspect_results_dominate(self.results, self.method)

    @cached_property
    def judged(self) -> pd.DataFrame:
        """The scores that the verdict rests on: `scores`, without the suspect results if those dominate."""
        if not self.suspects_dominate:
            return self.scores
        return score(self._judged_results, list(self.scores.index))

    @cached_property
    def _judged_split(self) -> BacktestSplit:
        if not self.suspects_dominate:
            return self.split
        return self.split.without(self.split.entries[self.results["suspect"].to_numpy()])

    @cached_property
    def _judged_results(self) -> pd.DataFrame:
        if not self.suspects_dominate:
            return self.results
        return self.results[~self.results["suspect"]].assign(hold=self._judged_split.held)

    @cached_property
    def lab_rates(self) -> pd.DataFrame:
        """The error on all scored results when the trained sensor is given all, half or a quarter of them."""
        return lab_rates.error_by_rate(self._errors_at_each_rate)

    @cached_property
    def error_by_age(self) -> pd.DataFrame:
        """The error by the age (in seconds, or rows) of the newest known result, over all three lab rates."""
        return lab_rates.error_by_age(self._errors_at_each_rate)

    @cached_property
    def _errors_at_each_rate(self) -> pd.DataFrame:
        return lab_rates.replay_at_each_rate(self.tested, self._judged_split, self._judged_results)

    def table(self) -> pd.DataFrame:
        """The scores as text, for people."""
        scores = self.scores.set_index("label").rename_axis("Method")
        columns = {"RMSE": scores["rmse"].map(number)}
        if self.suspects_dominate:
            columns["No suspects"] = self.judged["rmse"].map(number).to_numpy()
        columns |= {
            "MRE": scores["mre"].map(_relative_error),
            "MAXE": scores["maxe"].map(_relative_error),
            "Bias": scores["bias"].map(lambda bias: number(bias, figures=2, sign="+")),
            "Coverage": scores["coverage"].map(percent),
            "Skill": scores["skill"].map(percent),
            "Winner": scores["comparison"].map(_WINNERS).fillna("-"),
        }
        return pd.DataFrame(columns)

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON. What is undefined is None."""
        scores = self.scores.replace([np.inf, -np.inf], np.nan).astype(object)
        return {
            "target": self.target,
            "unit": self.unit,
            "method": self.method,
            "until": self.until if isinstance(self.until, int) else self.until.isoformat(),
            "trained": self.tested.summary()["results"],
            "scored": len(self.results),
            "missing": self.split.missing,
            "assumption": self.assumption,
            "verdict": self.verdict,
            "concerns": list(self.concerns),
            "notes": list(self.notes),
            "scores": scores.where(scores.notna(), None).to_dict("index"),
        }

    def __repr__(self) -> str:
        return "\n\n".join([self.heading, self.table().to_string(), *self._paragraphs])

    def _repr_html_(self) -> str:
        paragraphs = "".join(f"<p>{escape(words)}</p>" for words in self._paragraphs)
        return f"<p><b>{escape(self.heading)}</b></p>{self.table().to_html(border=0)}{paragraphs}"

    @property
    def _paragraphs(self) -> list[str]:
        return [self.assumption, self.verdict, *(f"Concern: {concern}" for concern in self.concerns)]


def _relative_error(share: float) -> str:
    return "undefined" if np.isnan(share) else f"{number(100 * share, figures=2)}%"
