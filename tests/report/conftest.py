import base64
import json
import re

import numpy as np
import pandas as pd
import pytest

from softsense import backtest
from softsense.plantdata import Export
from softsense.report import write_report
from softsense.simulate import linear_plant

NAMES = ["反应温度", "Расход", "</script><b>x</b><img src=x>", "$a$ & %{y}"]
TARGET = "<i>纯度</i>"


class Page:
    def __init__(self, result, path):
        write_report(result, path)
        self.result, self.path, self.html = result, path, path.read_text(encoding="utf-8")
        charts = re.search(r'<script id="charts" type="application/json">(.*?)</script>', self.html)[1]
        self.charts = json.loads(charts, object_hook=self._array)
        self.body = re.search(r"<main>.*</main>", self.html, re.S)[0]

    def trace(self, chart, name):
        return next(trace for trace in self.charts[chart]["data"] if trace["name"] == name)

    @staticmethod
    def _array(value):
        return np.frombuffer(base64.b64decode(value["bdata"])) if "bdata" in value else value


@pytest.fixture(scope="session")
def write(tmp_path_factory):
    return lambda result: Page(result, tmp_path_factory.mktemp("report") / "report.html")


@pytest.fixture(scope="session")
def awkward(write):
    """Names in three scripts and in markup, a time zone, holes in the export, and several regimes."""
    plant = linear_plant(days=25, period="30min", n_tags=4, n_relevant=4)
    process = plant.process.set_axis(NAMES, axis=1).tz_localize("Asia/Shanghai")
    process = process[~process.index.day.isin([5, 21])]
    lab = plant.lab[[plant.target]].set_axis([TARGET], axis=1).tz_localize("Asia/Shanghai")
    dropped = pd.DataFrame({"tag": [NAMES[2]], "reason": ["<u>I/O Timeout</u>"], "cells": [7]})
    export = Export(process, units={NAMES[0]: "<sup>°C</sup>"}, dropped=dropped)
    paper = {"n_clusters": 3, "radius_factor": 3.0, "n_neighbors": 5}
    return write(backtest(export, lab, target=TARGET, lab_delay="2h", method="paper", paper=paper))
