"""The live service on a simulated plant: a long run, many sensors in one cycle, and the readings route.

python -m benchmarks.service [soak] [cycle] [route]
"""

import argparse
import json
import multiprocessing
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np
import psutil
import uvicorn
from fastapi import FastAPI, Request, Response
from pydantic import BaseModel
from threadpoolctl import threadpool_limits

from softsense import SoftSensor
from softsense.service.core.host import SensorHost
from softsense.service.journal import IncomingReport
from softsense.service.sources.opcua.simulator import free_port
from softsense.settings.serving import ServeSettings
from softsense.simulate import linear_plant

TAGS, TRAINING_RESULTS = 12, 500


class SimulatedRun:
    """A sensor trained on 500 results and one-minute rows, with the rows and results that follow."""

    def __init__(self, folder: Path, steps: int, lab_every: int) -> None:
        first = TRAINING_RESULTS * lab_every
        days = (first + steps + 1) / 1440
        plant = linear_plant(
            days=days, period="1min", n_tags=TAGS, lab_every=f"{lab_every}min", lab_delay="30min"
        )
        until = plant.process.index[first]
        self.model = folder / "quality.softsense"
        SoftSensor(plant.target, until=until).fit(plant.process[:until], plant.lab[:until]).save(self.model)
        rows = plant.process.iloc[first : first + steps]
        self.tags, self.values, self.ticks = list(rows), rows.to_numpy(), rows.index.as_unit("ns").asi8
        lab = plant.lab[plant.lab["reported_at"] >= until]
        due = rows.index.searchsorted(lab["reported_at"]).tolist()
        self.labs = dict(
            zip(due, zip(lab.index.as_unit("ns").asi8.tolist(), lab[plant.target], strict=True), strict=True)
        )
        """Each result's sampling time and value, under the step before which it arrives."""

    def row(self, step: int) -> dict[str, float]:
        return dict(zip(self.tags, self.values[step].tolist(), strict=True))

    def reading(self, step: int) -> dict[str, object]:
        return {"time": _text(self.ticks[step]), "values": self.row(step)}


def _text(tick: int) -> str:
    return str(np.datetime64(int(tick), "ns").astype("M8[s]"))


class Client:
    """Keep-alive HTTP over a bare socket, so that the client's own cost hides as little as possible."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.answers = self.socket.makefile("rb")

    def close(self) -> None:
        self.answers.close()
        self.socket.close()

    def post(self, path: str, body: object) -> float:
        """The seconds from sending a request to having its answer."""
        data = json.dumps(body).encode()
        head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
        request = f"{head}Content-Length: {len(data)}\r\n\r\n".encode() + data
        start = time.perf_counter()
        self.socket.sendall(request)
        status, length = self.answers.readline(), 0
        while line := self.answers.readline().strip().lower():
            length = int(line[15:]) if line.startswith(b"content-length:") else length
        answer = self.answers.read(length)
        if b" 200 " not in status:
            raise RuntimeError(status + answer)
        return time.perf_counter() - start


@contextmanager
def served(models: list[Path], state: Path) -> Iterator[tuple[Client, psutil.Process]]:
    """`softsense serve` in a process of its own."""
    command = [sys.executable, "-m", "softsense", "serve", *models, "--state", state, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = int(re.findall(r":(\d+)/", process.stdout.readline())[0])
            with closing(Client(port)) as client:
                yield client, psutil.Process(process.pid)
        finally:
            process.kill()


def soak(folder: Path, options: argparse.Namespace) -> None:
    """Each reading and result has its own call and its own durable write. Retention is at its shortest."""
    run = SimulatedRun(folder, options.steps, options.steps // options.results)
    print(f"\nOne sensor, {options.steps:,} steps and {options.results:,} lab results, without HTTP\n")
    print("| Steps | Median step | To first | 99% of steps | Median result | Memory | To first | Journal |")
    print("|--:|--:|--:|--:|--:|--:|--:|--:|")
    first = None
    with (
        threadpool_limits(1),
        closing(SensorHost([run.model], folder / "state", ServeSettings(retention="0s"))) as host,
    ):
        for part in np.array_split(np.arange(options.steps), 10):
            steps, labs = np.empty(len(part)), []
            for at, step in enumerate(map(int, part)):
                if step in run.labs:
                    sampled, value = run.labs[step]
                    lab = IncomingReport(sampled_at=sampled, value=value)
                    start = time.perf_counter()
                    host.report("quality", [lab], "benchmark")
                    labs.append(time.perf_counter() - start)
                reading = {"quality": [(int(run.ticks[step]), run.row(step))]}
                start = time.perf_counter()
                host.feed(reading)
                steps[at] = time.perf_counter() - start
            median, memory = np.median(steps), psutil.Process().memory_info().rss
            first = first or (median, memory)
            print(
                f"| {part[-1] + 1:,} | {median * 1e3:.2f} ms | {median / first[0]:.2f} "
                f"| {np.quantile(steps, 0.99) * 1e3:.2f} ms | {np.median(labs) * 1e3:.1f} ms "
                f"| {memory / 1e6:.0f} MB | {memory / first[1]:.2f} "
                f"| {host.database.path.stat().st_size / 1e6:.0f} MB |",
                flush=True,
            )


def cycle(folder: Path, options: argparse.Namespace) -> None:
    """One request carries a reading for every sensor. Each sensor gets a lab result once in 100 cycles."""
    run, names = (
        SimulatedRun(folder, options.cycles + 100, 100),
        [f"sensor{n}" for n in range(options.sensors)],
    )
    models = [Path(shutil.copy(run.model, folder / f"{name}.softsense")) for name in names]
    took = np.zeros(options.cycles)
    with served(models, folder / "state") as (client, process):
        for step in range(options.cycles):
            # The sensors stand at different rows, so that their results do not all come in one cycle.
            rows = {name: step + n % 100 for n, name in enumerate(names)}
            for name, row in rows.items():
                if row in run.labs:
                    sampled, value = run.labs[row]
                    took[step] += client.post(
                        f"/sensors/{name}/labs", {"sampled_at": _text(sampled), "value": value}
                    )
            took[step] += client.post("/readings", {name: run.reading(row) for name, row in rows.items()})
        memory = process.memory_info().rss
    print(f"\n{options.sensors} sensors over HTTP, {options.cycles} cycles, in {memory / 1e6:.0f} MB\n")
    print("| Cycle | Time | Share of one second |\n|---|--:|--:|")
    for label, share in [("Median", 0.5), ("Slowest", 1.0)]:
        print(f"| {label} | {np.quantile(took, share) * 1e3:.0f} ms | {np.quantile(took, share):.2f} |")


class _Reading(BaseModel):
    """The typed body of the bare route that the readings route is compared with."""

    time: str
    values: dict[str, float]


def _bare(path: Path, port: int) -> None:
    """Routes that only commit a row, as durably as the journal does."""
    database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    database.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE readings (body)"
    )
    app = FastAPI()

    @app.post("/leanest")
    async def leanest(request: Request) -> Response:
        database.execute("INSERT INTO readings VALUES (?)", [await request.body()])
        return Response(b"{}")

    @app.post("/usual")
    def usual(reading: _Reading) -> dict[str, bool]:
        database.execute("INSERT INTO readings VALUES (?)", [reading.model_dump_json()])
        return {"ok": True}

    uvicorn.run(app, host="127.0.0.1", port=port, log_level="error", timeout_keep_alive=75)


def route(folder: Path, options: argparse.Namespace) -> None:
    """The servers take turns, a hundred requests at a time, so that they meet the same conditions."""
    run, port = SimulatedRun(folder, options.requests + 100, 100), free_port()
    peer = multiprocessing.get_context("spawn").Process(target=_bare, args=(folder / "bare.sqlite", port))
    with ExitStack() as stack:
        peer.start()
        stack.callback(peer.join)
        stack.callback(peer.kill)
        ours, _ = stack.enter_context(served([run.model], folder / "state"))
        while peer.is_alive() and not psutil.Process(peer.pid).net_connections():
            time.sleep(0.1)
        theirs = stack.enter_context(closing(Client(port)))
        routes = {
            "softsense: estimate and durable write": (ours, "/sensors/quality/readings"),
            "Bare FastAPI: `def`, a typed body, one row": (theirs, "/usual"),
            "Bare FastAPI: `async def`, the body unread, one row": (theirs, "/leanest"),
        }
        took = {label: [] for label in routes}
        for start in range(0, options.requests + 100, 100):
            for label, (client, path) in routes.items():
                steps = range(start, min(start + 100, len(run.ticks)))
                took[label] += [client.post(path, run.reading(step)) for step in steps]
    rates = {label: 1 / np.mean(times[100:]) for label, times in took.items()}
    print(f"\nThe readings route, {options.requests:,} requests of {TAGS} tags on one connection\n")
    print("| Route | Requests a second | softsense's rate over this one |\n|---|--:|--:|")
    for label, rate in rates.items():
        print(f"| {label} | {rate:,.0f} | {next(iter(rates.values())) / rate:.2f} |")


def main(argv: list[str] | None = None) -> None:
    sections = {"soak": soak, "cycle": cycle, "route": route}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help="any of soak, cycle and route; by default all")
    sizes = {"steps": 1_000_000, "results": 10_000, "sensors": 200, "cycles": 200, "requests": 3000}
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--folder", help="where to keep the journals; it should be on a real disk")
    options = parser.parse_args(argv)
    if unknown := set(options.sections) - set(sections):
        parser.error(f"no such section: {', '.join(unknown)}")
    for name in options.sections or sections:
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            sections[name](Path(folder), options)


if __name__ == "__main__":
    main()
