import json

import numpy as np
import pytest

from softsense import compare
from softsense.errors import DataError, SettingsError

QUICK = {"target": "y", "method": "single"}


@pytest.fixture(scope="module")
def comparison(plant):
    variants = {"all": {}, "no a": {"exclude": ["a"]}, "bounded": {"bounds": [-100, 100]}}
    return compare(variants, plant[0], plant[1].iloc[:60], target="y")


def test_variants_share_their_folds_and_differences_are_paired(comparison):
    first, second, _ = comparison.backtests.values()
    assert len(first.folds) == 3 and first.fold_scores["start"].equals(second.fold_scores["start"])
    errors = [each.results["auto"] - each.results["value"] for each in (second, first)]
    rmse = [np.sqrt(np.mean(each**2)) for each in errors]
    pair = comparison.pairs.loc["no a", "all"]
    assert (pair["difference"], pair["ratio"]) == pytest.approx((rmse[0] - rmse[1], rmse[0] / rmse[1]))
    assert pair["ratio_low"] > 1 and pair["comparison"] == "worse"
    assert any(finding.startswith("all beats no a") for finding in comparison.findings)


def test_variants_that_cannot_be_told_apart_have_no_best(comparison):
    document = json.loads(json.dumps(comparison.to_dict(), allow_nan=False))
    assert document["best"] is None and len(document["pairs"]) == 3
    assert "all and bounded cannot be told apart" in repr(comparison)
    assert comparison.table().loc["bounded", "Against the first"] == "No clear winner"


def test_only_results_that_every_variant_scores_are_compared(plant):
    process = plant[0].assign(running=1.0)
    process.iloc[400:420, -1] = 0
    result = compare([{}, {"down_when": "running < 1"}], process, plant[1], until="14d", **QUICK)
    assert len(result.errors) == 31 and "Not compared: 5 results that variant 1" in repr(result)


def test_a_variant_that_wins_by_a_leak_is_not_the_best(plant):
    process, lab = plant
    process = process.assign(copy=lab["y"].round(1).reindex(process.index).ffill())
    result = compare({"honest": {}, "leaky": {"include": ["copy"]}}, process, lab, until="14d", **QUICK)
    assert result.pairs["comparison"].tolist() == ["better"] and result.best is None
    assert "leaky has a concern" in repr(result)


@pytest.mark.parametrize(
    ("variants", "error", "message"),
    [
        ([{"target": "y"}], SettingsError, "at least two"),
        ([{"target": "y"}, {"target": "a"}], SettingsError, "differ in `target`"),
        ([{"target": "y"}, {"target": "y", "until": "9d"}], SettingsError, "differ in `until`"),
        ([{"target": "y", "exclude": ["d"]}, {"target": "y"}], DataError, "^variant 1: .*'d'"),
    ],
)
def test_variants_that_cannot_be_compared_say_why(plant, variants, error, message):
    with pytest.raises(error, match=message):
        compare(variants, *plant)
