"""How model files and snapshots are stored. Each line of a layout is a field, and then its name in the file.

A change to what is stored needs a migration, and a file of the new version among the tests.
"""

from dataclasses import dataclass

from softsense.clock import Clock
from softsense.engine.core import EngineState
from softsense.engine.effects import Effects, RegimeSummary
from softsense.engine.fitted import FittedSensor, LeftOut, TrainingResults
from softsense.engine.history import InputHistory
from softsense.engine.inputs import InputSpec
from softsense.engine.lab_values import LabValues
from softsense.engine.limits import TagLimits
from softsense.engine.preprocessing import Preprocessor
from softsense.engine.process import ProcessState
from softsense.engine.status import TrainingRange
from softsense.engine.timing import Timing
from softsense.engine.validation import TagValidator
from softsense.lab import LabReport
from softsense.modelfile import Format, Layout
from softsense.models import registry
from softsense.sensor import migrations
from softsense.sensor.alignment import RowAlignment, TrainingRows
from softsense.sensor.driver import DriverState
from softsense.sensor.feed import TagValues
from softsense.sensor.model_file import ModelFile
from softsense.sensor.sampling import Filling


@dataclass(frozen=True)
class LiveSnapshot:
    """The whole state of a live sensor."""

    fingerprint: str
    """Of the fitted sensor that it belongs to."""
    driver: DriverState
    values: TagValues


_LAYOUTS = (
    Layout(
        ModelFile,
        fitted="fitted",
        training_rows="training_rows",
        filling="filling",
        reading="reading",
        units="units",
        notes="notes",
        lab_tags="lab_tags",
    ),
    Layout(
        FittedSensor,
        settings="settings",
        clock="clock",
        timing="timing",
        spec="recipe",
        limits="rules",
        model="model",
        effects="effects",
        training_range="envelope",
        training_results="trained",
        left_out="left_out",
        first_row_at="first_row",
        last_row_at="last_row",
        n_rows="n_rows",
        preprocessor="intake",
        last_rows="tail",
    ),
    Layout(Clock, kind="kind", zone="zone", row="row"),
    Layout(
        Timing, period="period", gap="gap", lab_interval="lab_interval", overdue="overdue", horizon="horizon"
    ),
    Layout(
        InputSpec,
        tags="tags",
        derived="derived",
        inputs="inputs",
        down_when="down_when",
        excluded_periods="excluded",
        sentinels="sentinels",
        lab_delays="lab_delays",
    ),
    Layout(
        TagLimits,
        centre="centre",
        scale="scale",
        low="low",
        high="high",
        seen_low="seen_low",
        seen_high="seen_high",
        spike="jump",
        stale_after="stale_after",
        frozen_after="frozen_after",
        drift_rate="wander",
        correlation="correlation",
    ),
    Layout(
        Effects,
        step_responses="steps",
        gain_std="gain_std",
        sensitivity="sensitivity",
        window_shares="profile",
        unknown_past_variance="unfilled",
        refill_time="settling",
        regimes="regimes",
    ),
    Layout(RegimeSummary, shares="shares", targets="targets", centres="centres", contrasts="contrasts"),
    Layout(TrainingRange, low="low", high="high", whitening="whitening", largest_distance="reach"),
    Layout(TrainingResults, sampled_at="sampled", value="y", sample_ids="sample_ids", known_until="until"),
    Layout(LeftOut, sampled_at="sampled", value="y", reasons="reasons"),
    Layout(Preprocessor, validator="guard", last_row_at="now", was_down="stopped", lab_values="lab_values"),
    Layout(LabValues, known_from="known_from", values="values"),
    Layout(
        TagValidator, last_two="recent", moved_at="moved_at", last_sound="sound", last_sound_at="sound_at"
    ),
    Layout(
        InputHistory,
        period="period",
        t="t",
        run_began="began",
        usable="usable",
        values="Z",
        integrals="integral",
        size="size",
    ),
    Layout(TrainingRows, t="t", checksums="checksums"),
    Layout(Filling, how="how", step="step", rounding="rounding"),
    Layout(LiveSnapshot, fingerprint="fingerprint", driver="driver", values="values"),
    Layout(DriverState, engine="engine", alignment="alignment", waiting="waiting", last_serial="last_serial"),
    Layout(EngineState, process="past", model="tracker", standing="standing", frozen="frozen"),
    Layout(ProcessState, preprocessor="intake", history="history"),
    Layout(RowAlignment, offset="shift", candidates="possible", changes_needed="doubt", last_checksum="last"),
    Layout(
        LabReport,
        reported_at="reported",
        sampled_at="sampled",
        serial="serial",
        value="value",
        sample_id="sample_id",
    ),
)


def model_file_format() -> Format[ModelFile]:
    return Format(ModelFile, _all_layouts(), [migrations.model_file_1_to_2])


def snapshot_format() -> Format[LiveSnapshot]:
    return Format(LiveSnapshot, _all_layouts(), [migrations.snapshot_1_to_2])


def _all_layouts() -> list[Layout]:
    return [*_LAYOUTS, *(layout for name in registry.names() for layout in registry.find(name).layouts)]
