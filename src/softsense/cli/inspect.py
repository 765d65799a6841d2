"""`softsense inspect`: what was understood of some exports, before anything is trained on them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from softsense.atomic import check_outputs
from softsense.cli import options, output
from softsense.cli.starter import write_starter
from softsense.errors import DataError, SettingsError

if TYPE_CHECKING:
    from softsense.plantdata import Export
    from softsense.settings.config import Config

Starter = Annotated[
    Path | None,
    typer.Option("--write-config", metavar="FILE", help="Write a starter config for these files."),
]


@options.reading_flags
def inspect(
    files: Annotated[list[Path] | None, typer.Argument(metavar="FILE", help="Exports to look at.")] = None,
    lab: options.LabFiles = None,
    target: options.Target = None,
    config: options.ConfigFile = None,
    write_config: Starter = None,
    as_json: options.Json = False,
    *,
    read: dict[str, Any],
) -> None:
    """Show what is understood of exports. That is their layout, period, gaps, ranges and dropped cells.

    Files with tags in common are joined into one history, as other commands would join them.

    Example: softsense inspect process.csv --lab lab.csv --target phenol --write-config softsense.toml
    """
    job = options.load_job(config, files, lab, read, target=target)
    if not job.files:
        raise SettingsError("Name a file to inspect, as in: softsense inspect process.csv")
    if write_config and write_config.exists():
        raise SettingsError(f"{write_config} already exists. Choose another name, or delete it first.")
    check_outputs([write_config], job.files)
    from softsense.names import find_name
    from softsense.plantdata import align_lab, read_export, summarise

    exports = _histories(job)
    labs = [read_export(job.lab, job.read, role="lab")] if job.lab else []
    summaries = [summarise(export) for export in (*exports, *labs)]
    if not as_json:
        for summary in summaries:
            _show(summary)
    labs = labs or [export for export in exports if export.layout.startswith("lab")]
    process = [export for export in exports if export not in labs]
    if job.lab and process:
        align_lab(process[0], labs[0])
    tags = [tag["name"] for summary in summaries for tag in summary["tags"]]
    name = job.target and find_name(job.target, tags, ", ".join(map(str, job.files)))
    if write_config:
        write_starter(write_config, job, process, labs, name)
        command = f"softsense backtest --config {output.argument(write_config)} --report report.html"
        output.say(f"Wrote {write_config}. Check it, then run: {command}", stderr=as_json)
    if as_json:
        output.as_json({"exports": summaries})


def _histories(job: "Config") -> list["Export"]:
    """The files as one history if they have the same tags, and otherwise one by one."""
    from softsense.plantdata import read_export

    role: Any = "process" if job.lab else None
    if len(job.process) > 1 and not job.lab:
        try:
            apart = [read_export(path, job.read) for path in job.process]
        except DataError:  # a day's file may need the others to settle its dates
            apart = []
        if any(set(export.table).isdisjoint(apart[0].table) for export in apart):
            groups: dict[frozenset[str], list[Export]] = {}
            for export in apart:
                groups.setdefault(frozenset(export.table), []).append(export)
            return [
                read_export([one.files[0] for one in group], job.read) if len(group) > 1 else group[0]
                for group in groups.values()
            ]
    return [read_export(job.process, job.read, role=role)] if job.process else []


def _show(summary: dict[str, Any]) -> None:
    from softsense.settings.base import spell

    output.say(", ".join(summary["files"]), "bold")
    output.say(f"Layout  {summary['layout']} ({'; '.join(summary['formats'])})")
    if summary["start"]:
        output.say(f"Rows    {summary['rows']:,}, from {summary['start']} to {summary['end']}")
    else:
        output.say(f"Rows    {summary['rows']:,}, with no times. Elsewhere, --period gives them a clock.")
    if summary["period"]:
        output.say(f"Period  {spell(summary['period'])}")
        gaps = sorted(summary["gaps"], key=lambda gap: -gap["length"])
        longest = ", ".join(f"{spell(gap['length'])} from {gap['start']}" for gap in gaps[:3])
        output.say(f"Gaps    {len(gaps):,}; the longest: {longest}" if gaps else "Gaps    none")
    if summary["lab_delay"] is not None:
        output.say(f"Delay   {spell(summary['lab_delay'])} from sampling to reporting, as a rule")
    tags = summary["tags"]
    header = ["Tag", "Unit", "Values", "Min", "Median", "Max", "Trend"]
    bars = "▁▂▃▄▅▆▇█" if output.console().encoding.startswith("utf") else "_.-=*#"
    rows = [
        [tag["name"], tag["unit"] or "", f"{tag['values']:,}"]
        + ["" if tag[end] is None else f"{tag[end]:.5g}" for end in ("min", "median", "max")]
        + ["text" if tag["states"] else _sparkline(tag["trend"], bars)]
        for tag in tags
    ]
    output.say()
    output.table(header, rows, left=(0, 1, 6))
    for title, key in (("Text tags", "states"), ("Cells dropped", "dropped")):
        counts = {tag["name"]: ", ".join(f"{text} ({n:,})" for text, n in tag[key].items()) for tag in tags}
        output.bullets(title, [f"{name}: {text}" for name, text in counts.items() if text])
    output.bullets("Check", [f"{tag['name']} {tag['warning']}." for tag in tags if tag["warning"]], "yellow")
    output.advice("Notes", summary["notes"])
    output.say()


def _sparkline(trend: list[float | None], bars: str) -> str:
    known = [level for level in trend if level is not None]
    low, high = min(known, default=0), max(known, default=0)
    scale = (len(bars) - 1) / (high - low) if high - low > 1e-12 * max(abs(high), 1e-200) else 0
    return "".join(" " if level is None else bars[round((level - low) * scale)] for level in trend)
