"""The starter config that `softsense inspect` writes."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from softsense.atomic import replacing

if TYPE_CHECKING:
    from softsense.plantdata import Export
    from softsense.settings.config import Config


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def write_starter(
    path: Path, job: "Config", process: Sequence["Export"], labs: Sequence["Export"], target: str | None
) -> None:
    """Write a config that names these files and the reading settings, with the usual others as comments."""

    def files(exports: Sequence["Export"]) -> str:
        home = path.resolve().parent
        paths = [Path(file).resolve() for export in exports for file in export.files]
        # No relative path leads from one Windows drive to another.
        near = [Path(os.path.relpath(file, home)) if file.drive == home.drive else file for file in paths]
        return _toml([file.as_posix() for file in near])

    if (
        not labs
        and len(process) > 1
        and 10 * len((sparse := min(process, key=_rows)).table) < max(map(_rows, process))
    ):
        process, labs = [export for export in process if export is not sparse], [sparse]
    choices = [name for export in labs or process for name in export.table.select_dtypes(float)]
    tags = [name for export in process for name in export.table.select_dtypes(float)]
    target = target or (choices[0] if len(choices) == 1 else None)
    tags = [tag for tag in tags if tag != target] or ["FC101"]
    clockless = any(export.table.index.dtype.kind != "M" for export in process)
    lines = [
        "# A starter config. Remove the # before a setting to use it. Flags override this file.",
        f"process = {files(process)}",
        *([f"lab = {files(labs)}"] if labs else []),
        f"target = {_toml(target)}" if target else f'# target = ""  # one of {_toml(choices[:30])}',
        *(['# period = "1min"  # the time between rows'] if clockless else []),
        f"# lab_delay = {10 if clockless else _toml('4h')}  # from sampling to reporting",
        f"# exclude = {_toml(tags[:1])}  # tags not to use as inputs",
        f"# down_when = {_toml(f'`{tags[0]}` < 0')}  # holds while the unit is down",
        # Dotted keys: under a [read] heading, any setting added at the end would fall into that section.
        *(
            f"read.{key} = {_toml(value)}"
            for key, value in job.read.model_dump(exclude_defaults=True).items()
        ),
        *([] if job.read.sentinels else ['# read.sentinels = [-1]  # numbers that mean "no value"']),
    ]
    with replacing(path) as temporary:
        temporary.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _rows(export: "Export") -> int:
    return len(export.table)
