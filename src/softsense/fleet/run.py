"""A fleet's run: what is to do, what is done already, and the record of each result."""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal

from softsense.atomic import check_outputs, replacing
from softsense.errors import SettingsError, SoftSenseError
from softsense.fleet.task import Action, Product, Task, file_digest
from softsense.fleet.workers import on_cluster, on_cores
from softsense.settings.config import Config


@dataclass(frozen=True)
class Result:
    """What became of one sensor."""

    name: str
    status: Literal["done", "unchanged", "failed"]
    summary: dict[str, Any] = field(default_factory=dict)
    """The sensor's `summary()` and notes after a fit, or the backtest's `to_dict()`."""
    error: str | None = None


def run_fleet(
    config: Config,
    action: Action,
    out: str | Path,
    *,
    report: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[float, str], None] | None = None,
) -> list[Result]:
    """Fit or backtest each of `config.sensors` into the folder `out`. Results are in the config's order.

    Each is written as it finishes, so a run that is cut short loses only the work in hand.
    """
    out = Path(out)
    tasks = _tasks(config, action, report)
    out.mkdir(parents=True, exist_ok=True)
    results, todo, digest = {}, {}, cache(file_digest)
    for task in tasks:
        try:
            check_outputs([_record(task, out), *(out / name for name in task.outputs)], task.member.files)
            task.member.check_complete()
            fingerprint = task.fingerprint(digest)
        except SoftSenseError as error:
            results[task.name] = Result(task.name, "failed", error=str(error))
            continue
        if (summary := _recall(task, fingerprint, out)) is None:
            todo[task.name] = task, fingerprint
        else:
            results[task.name] = Result(task.name, "unchanged", summary)
    if todo:
        for name, product in on_cluster(todo, scheduler) if scheduler else on_cores(todo, jobs):
            results[name] = _keep(*todo[name], product, out)
            if progress:
                progress(len(results) / len(tasks), f"{len(results)} of {len(tasks)} sensors")
    return [results[task.name] for task in tasks]


def _tasks(config: Config, action: Action, report: bool) -> list[Task]:
    if not config.sensors:
        raise SettingsError(
            "The config lists no sensors. Add a [[sensors]] section, with a target, for each."
        )
    tasks: dict[str, Task] = {}
    members = config.members()
    for number, member in enumerate(members, 1):
        name = member.name or re.sub(r"\W+", "-", member.target or "").strip("-")[:60] or f"sensor-{number}"
        if name.casefold() in tasks:  # one file, on Windows
            raise SettingsError(f"Two sensors would be called {name!r}. Give each its own `name`.")
        absolute = {key: tuple(map(Path.absolute, getattr(member, key) or ())) for key in ("process", "lab")}
        beside = {
            other.target for other in members if not other.lab and set(other.process) & set(member.process)
        }
        lab_columns = tuple(sorted(filter(None, beside - {member.target})))
        tasks[name.casefold()] = Task(name, action, report, member.model_copy(update=absolute), lab_columns)
    return list(tasks.values())


def _record(task: Task, out: Path) -> Path:
    return out / f"{task.name}.{task.action}.json"


def _recall(task: Task, fingerprint: str, out: Path) -> dict[str, Any] | None:
    """The summary of an earlier run of the same work, if its outputs are still as it left them."""
    try:
        record = json.loads(_record(task, out).read_bytes())
        intact = all(record["files"][name] == file_digest(out / name) for name in task.outputs)
        return dict(record["summary"]) if intact and record["fingerprint"] == fingerprint else None
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _keep(task: Task, fingerprint: str, product: Product, out: Path) -> Result:
    if product.error is not None:
        return Result(task.name, "failed", error=product.error)
    files = {name: product.files[name] for name in task.outputs}
    digests = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    record = {"summary": product.summary, "fingerprint": fingerprint, "files": digests}
    files[_record(task, out).name] = json.dumps(record, indent=2).encode()  # last, as it vouches for the rest
    try:
        for name, data in files.items():
            with replacing(out / name) as temporary:
                temporary.write_bytes(data)
        if not task.report:  # one left by an earlier run would describe another model
            (out / task.report_name).unlink(missing_ok=True)
    except (SoftSenseError, OSError) as error:
        return Result(task.name, "failed", error=str(error))
    return Result(task.name, "done", product.summary)
