"""The live demo, as a user starts and stops it."""

import signal
import time

import pytest


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="Ctrl-C cannot be sent to one process on Windows")
def test_the_live_demo_runs_and_ctrl_c_stops_all_of_it(launch, tmp_path):
    interruptible = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.default_int_handler)}
    process, http = launch("demo", "--live", "--out", tmp_path, **interruptible)
    deadline = time.monotonic() + 60
    while http.get("/health").json()["status"] != "ok":
        assert time.monotonic() < deadline
        time.sleep(0.01)
    [sensor] = http.get("/sensors").json()
    assert "simulated" in sensor["name"] and sensor["estimate"] is not None
    posted = http.post(f"/sensors/{sensor['name']}/readings", json={"time": sensor["time"], "values": {}})
    assert posted.status_code == 409 and "OPC UA" in posted.json()["detail"]
    typed = {"sampled_at": sensor["time"][:16], "value": sensor["estimate"]}
    assert http.post(f"/sensors/{sensor['name']}/labs", json=typed).json()["sampled_at"] == sensor["time"]
    early = http.post(f"/sensors/{sensor['name']}/labs", json=typed | {"sampled_at": "2024-11-02 06:00"})
    assert early.status_code == 422 and "in the future" in early.json()["detail"]
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=60)[0] and process.returncode == 0
    assert list(tmp_path.iterdir()) == []
