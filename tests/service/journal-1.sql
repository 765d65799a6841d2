-- A small journal in format 1. Every later release must open it, so never edit it.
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
PRAGMA application_id = 1399804773;
PRAGMA user_version = 1;
COMMIT;
INSERT INTO readings VALUES
    ('phenol', 1705276800000000000, '{"acetone_flow":1.2,"phenol_flow":20.0,"inlet_temp":65.0,"bed_temp_a":70.0,"bed_temp_f":80.0}',
        1705276800000000000, 1, 'good', '', 74.5, 0.25, 74.0, 75.0, 0.0, 1705276800000000000, 0.0, 0.0, 0),
    ('phenol', 1705277100000000000, '{"inlet_temp":null}',
        1705277100000000000, 2, 'uncertain', 'inlet_temp missing', 74.25, 0.5, 73.25, 75.25, 0.0, 1705277100000000000, 0.0, 0.0, 0);
INSERT INTO events VALUES
    (1, 'phenol', 1705277100000000000, 1705277100000000000, '127.0.0.1', 'lab',
        '{"sampled_at":1705276800000000000,"reported_at":null,"value":75.0,"sample_id":"S1"}'),
    (2, 'phenol', 1705277100000000000, 1705277100000000000, '127.0.0.1', 'freeze', '{}');
INSERT INTO decisions VALUES (1, 'phenol', 1705277100000000000, 1705276800000000000, 1705277100000000000, 75.0, 'S1', 'accepted', '');
INSERT INTO snapshots VALUES ('phenol', 'some other model', 1705276800000000000, 0, x'00');
