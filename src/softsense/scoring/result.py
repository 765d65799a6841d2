"""The result of a backtest."""

from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from softsense.names import with_unit
from softsense.scoring import studies, verdict
from softsense.scoring.measures import score
from softsense.scoring.suspects import suspects_dominate
from softsense.scoring.trial import Trial
from softsense.sensor import Replay, SoftSensor
from softsense.wording import count, moment, number, percent

_WINNERS = {"better": "sensor", "worse": "this method", "unclear": "unclear", "too few": "too few"}


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """How a sensor would have done on results that it had not seen, beside other methods."""

    sensor: SoftSensor
    tested: SoftSensor
    """The sensor that was scored. It is `sensor`, unless `review` had to train a twin."""
    scores: pd.DataFrame
    """A row per method, the chosen one first."""
    results: pd.DataFrame
    """A row per scored lab result, with a column of estimates for each method."""
    lab_results: pd.DataFrame
    """Every result as finally corrected, the training period's too, and why any is suspect."""
    replay: Replay
    trial: Trial
    copies: tuple[str, ...]
    """The inputs that look like the lab's own results."""
    remarks: tuple[str, ...]

    @property
    def target(self) -> str:
        return self.sensor.settings.target

    @property
    def unit(self) -> str:
        return self.sensor.units.get(self.target, "")

    @property
    def error_unit(self) -> str:
        """An error of "1 %" would be read as one part in a hundred."""
        return "%-points" if self.unit == "%" else self.unit

    @property
    def method(self) -> str:
        return self.sensor.settings.method

    @property
    def until(self) -> Any:
        """The time, or the row, at which training ended and the test began."""
        return self.trial.records.clock.time(self.trial.records.until)

    @property
    def estimates(self) -> pd.DataFrame:
        """The estimate at every process row, the training period included and marked."""
        return self.replay.estimates

    @property
    def heading(self) -> str:
        trained = count(self.tested.summary()["results"], "lab result")
        return (
            f"{with_unit(self.target, self.unit)}: trained on the data before "
            f"{moment(self.until, self.sensor.clock)} ({trained}), scored on {len(self.results):,} after"
        )

    @property
    def assumption(self) -> str:
        """When lab results were taken to be known. Every score depends on it."""
        return f"{self.trial.records.assumption} No estimate has seen the result that it is scored on."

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
            *verdict.leaks(self.copies),
            *verdict.concerns(self.scores, self.judged, self._sound[1], self.error_unit),
            *verdict.doubts(self.estimates),
            *verdict.contradictions(self.sensor.gains()),
        )

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Lesser remarks: what was left out or undefined, and how the baselines were tuned."""
        notes, missing = [], self.trial.missing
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
        own = [note for note in self.sensor.notes if note != self.trial.records.assumption]
        return (*notes, *own, *self.remarks)

    @cached_property
    def screened(self) -> bool:
        """Whether a few suspect results make most of the error, so that the verdict leaves them out."""
        return suspects_dominate(self.results, self.method)

    @cached_property
    def judged(self) -> pd.DataFrame:
        """The scores that the verdict rests on: `scores`, without the suspect results if `screened`."""
        return score(self._sound[1], list(self.scores.index)) if self.screened else self.scores

    @cached_property
    def _sound(self) -> tuple[Trial, pd.DataFrame]:
        suspect = self.results["suspect"].to_numpy() & self.screened
        trial = self.trial.without(self.trial.entries[suspect])
        return trial, self.results[~suspect].assign(hold=trial.held)

    @cached_property
    def lab_rates(self) -> pd.DataFrame:
        """The error on all scored results when the trained sensor is given all, half or a quarter of them."""
        return studies.by_rate(self._studied)

    @cached_property
    def error_by_age(self) -> pd.DataFrame:
        """The error by the age (in seconds, or rows) of the newest known result, over all three lab rates."""
        return studies.by_age(self._studied)

    @cached_property
    def _studied(self) -> pd.DataFrame:
        return studies.replay_with_fewer(self.tested, *self._sound)

    def table(self) -> pd.DataFrame:
        """The scores as text, for people."""
        scores = self.scores.set_index("label").rename_axis("Method")
        columns = {"RMSE": scores["rmse"].map(number)}
        if self.screened:
            columns["No suspects"] = self.judged["rmse"].map(number).to_numpy()
        for name in ("MRE", "MAXE"):
            columns[name] = scores[name.lower()].map(
                lambda share: "undefined" if np.isnan(share) else f"{number(100 * share, 2)}%"
            )
        columns["Bias"] = scores["bias"].map(lambda bias: number(bias, 2, "+"))
        columns |= {name: scores[name.lower()].map(percent) for name in ("Coverage", "Skill")}
        return pd.DataFrame(columns | {"Winner": scores["comparison"].map(_WINNERS).fillna("-")})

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
            "missing": self.trial.missing,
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
