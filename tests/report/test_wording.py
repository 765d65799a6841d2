import numpy as np
import pandas as pd
import pytest

from softsense.clock import SECOND, Clock
from softsense.wording import durations, error_change, error_change_range, percent


def test_a_ratio_to_next_to_no_error_gets_no_figure():
    assert error_change(2.2e10) == "over 100 times as much"
    assert error_change(1e-10) == "over 99% less"
    assert [error_change(ratio) for ratio in (0.6, 1.3, 22)] == ["40% less", "30% more", "22 times as much"]
    assert [percent(share) for share in (-2.2e10, 2.2e10, -3)] == ["under -10,000%", "over 10,000%", "-300%"]


@pytest.mark.parametrize(
    ("low", "high", "words"),
    [
        (0.6, 0.8, "20% to 40% less"),
        (0.82, 1.03, "18% less to 3% more"),
        (0.002, 0.03, "97% to over 99% less"),
        (0.002, 0.004, "over 99% less at both ends"),
        (0.011, 0.013, "99% less at both ends"),
        (1e9, 1e11, "over 100 times as much at both ends"),
    ],
)
def test_a_range_never_repeats_its_figure(low, high, words):
    assert error_change_range(low, high) == words


@pytest.mark.parametrize(
    ("period", "seconds", "words"),
    [
        (300, [5400, 3600, 10500, 20, np.nan], ["90 min", "60 min", "175 min", "under 5 min", "-"]),
        (60, [5400, 86400, 120], ["1.5 h", "24.0 h", "under 0.1 h"]),
        (3600, [3600, 172800], ["1 h", "48 h"]),
        (5, [20, 90], ["20 s", "90 s"]),
        (86400, [0, 172800], ["under 1 d", "2 d"]),
    ],
)
def test_a_table_of_durations_has_one_unit(period, seconds, words):
    assert list(durations(pd.DataFrame({"lag": seconds}), period, Clock("naive"))["lag"]) == words


def test_durations_of_data_without_times_are_in_rows():
    table = durations(pd.DataFrame({"lag": [0.2, 1, 900]}), 1, Clock("rows", row=SECOND))
    assert list(table["lag"]) == ["under 1 row", "1 row", "900 rows"]
