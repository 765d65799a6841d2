"""The journal's SQLite file: its schema, its one owner, and transactions that survive a crash."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from softsense.service.faults import JournalError

FILE = "journal.sqlite"
VERSION = 1
_APPLICATION = int.from_bytes(b"SoSe")

# Everything but a snapshot is plain numbers, text and JSON, and a snapshot can be rebuilt from the rest.
# Times are ticks of the sensor's clock, but for `received`, which is in Unix nanoseconds.
_SCHEMA = f"""
BEGIN;
CREATE TABLE readings (
    sensor TEXT NOT NULL, received INTEGER NOT NULL, tags TEXT NOT NULL,
    time INTEGER NOT NULL, heartbeat INTEGER NOT NULL, status TEXT NOT NULL, reason TEXT NOT NULL,
    estimate REAL, std REAL, lower REAL, upper REAL, correction REAL,
    computed_at INTEGER NOT NULL, lab_offset REAL NOT NULL, model_offset REAL NOT NULL,
    ramp_ends INTEGER NOT NULL,
    PRIMARY KEY (sensor, time)
) WITHOUT ROWID;
CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT, sensor TEXT NOT NULL, after INTEGER NOT NULL,
    received INTEGER NOT NULL, source TEXT NOT NULL, kind TEXT NOT NULL, details TEXT NOT NULL
);
CREATE INDEX events_in_order ON events (sensor, id);
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY, sensor TEXT NOT NULL, after INTEGER NOT NULL,
    sampled_at INTEGER NOT NULL, reported_at INTEGER, value REAL, sample_id TEXT,
    outcome TEXT NOT NULL, reason TEXT NOT NULL
);
CREATE INDEX decisions_in_time ON decisions (sensor, sampled_at);
CREATE TABLE snapshots (
    sensor TEXT PRIMARY KEY, model TEXT NOT NULL, time INTEGER NOT NULL, event INTEGER NOT NULL,
    state BLOB NOT NULL
);
CREATE TABLE facts (
    sensor TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (sensor, name)
);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {VERSION};
COMMIT;
"""


class Database:
    """One connection, shared between threads under `lock`."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE
        self.lock = threading.RLock()
        self.fault: str | None = None
        """Why the last write failed, until one succeeds."""
        self._owner = _claim(folder)
        with ExitStack() as undo:
            undo.callback(self._owner.close)
            with self._explained():
                self._connection = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
                undo.callback(self._connection.close)
                self._prepare()
            undo.pop_all()

    def _prepare(self) -> None:
        [(application,)], [(version,)] = self.run("PRAGMA application_id"), self.run("PRAGMA user_version")
        empty = not self.run("SELECT 1 FROM sqlite_master")
        if not empty and application != _APPLICATION:
            raise JournalError(f"{self.path} is not a softsense journal. Choose another folder for --state.")
        if version > VERSION:
            raise JournalError(
                f"{self.path} has format {version}, newer than this program's {VERSION}. Upgrade softsense."
            )
        self.run("PRAGMA page_size = 8192")  # a reading over a quarter of a page takes a page to itself
        self.run("PRAGMA journal_mode = WAL")
        self.run("PRAGMA synchronous = FULL")  # acknowledged means on the disk, even if the power fails
        self.run(f"PRAGMA journal_size_limit = {2**26}")
        if empty:
            self._connection.executescript(_SCHEMA)

    def run(self, statement: str, *values: object) -> list[Any]:
        """The rows that one statement gives."""
        with self.lock, self._explained():
            return self._connection.execute(statement, values).fetchall()

    def run_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        """Run one statement for each row."""
        with self.lock, self._explained():
            self._connection.executemany(statement, rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of the block's writes reach the disk, or none do."""
        with self.lock:
            changes = self._connection.total_changes
            try:
                self.run("BEGIN")
                yield
                self.run("COMMIT")
            except BaseException as error:
                self._connection.rollback()
                if isinstance(error, JournalError):
                    self.fault = str(error)
                raise
            if self._connection.total_changes > changes:
                self.fault = None

    def close(self) -> None:
        """Let go of the folder."""
        with self.lock:
            self._connection.close()
            self._owner.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            name = getattr(error, "sqlite_errorname", "")
            if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                cure = "The disk is full or failing. Nothing was changed: free some space, then try again."
            elif name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                cure = "The file is damaged. Restore it from a backup, or choose another folder for --state."
            else:
                cure = "Check that this account may write there, and that no other program is writing to it."
            raise JournalError(f"Cannot use the journal {self.path}: {error}. {cure}") from error


def _claim(folder: Path) -> sqlite3.Connection:
    """Lock the folder until this process ends, however it ends.

    SQLite's lock works on every system. It is taken on a second file, to leave the journal open to backups.
    """
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        owner = sqlite3.connect(folder / "lock", timeout=1, isolation_level=None, check_same_thread=False)
        owner.execute("PRAGMA journal_mode = OFF")
        owner.execute("BEGIN EXCLUSIVE")
    except (OSError, sqlite3.Error) as error:
        if getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY":
            raise JournalError(
                f"The state folder {folder} is in use by another softsense process. "
                "Stop that one, or choose another folder for --state."
            ) from None
        raise JournalError(f"Cannot use {folder} as the state folder: {error}. Choose another.") from None
    return owner
