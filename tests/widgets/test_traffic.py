from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sparsekit import datasets
from sparsekit_widgets import TrafficExplorer
from tests.widgets.explorers import run_generated_code
from tests.widgets.tables import make_sensor_table, upload_table

pytestmark = pytest.mark.slow


def test_traffic_explorer_draws_user_network():
    city = datasets.make_city(n_days=2, size=4, random_state=1)
    explorer = TrafficExplorer(city).set(missing=0.5, sensor=3, time=10)
    assert_array_equal(explorer.sensor_maps[2].get_array(), city.speeds[-144 + 10])
    observed, imputed = explorer.observed_line.get_ydata(), explorer.imputed_line.get_ydata()
    assert_array_equal(imputed[~np.isnan(observed)], observed[~np.isnan(observed)])
    assert np.corrcoef(imputed, city.speeds[-144:, 3])[0, 1] > 0.9
    run_generated_code(explorer)
    assert_allclose(pd.read_csv(*explorer.save(), index_col=0), explorer.result.imputed)


def test_save_imputes_only_missing_values_and_keeps_dialect():
    table, speeds = make_sensor_table()
    is_missing = table.iloc[:, 2:].isna().to_numpy()
    explorer = upload_table(TrafficExplorer(), "loops.csv", table, sep=";", decimal=",")
    assert explorer.readout.startswith(f"{is_missing.sum():,} gaps are filled")
    run_generated_code(explorer)
    for missing in (0, 0.5):
        (path,) = explorer.set(missing=missing).save()
        saved = pd.read_csv(path, sep=";", decimal=",", index_col=[0, 1]).to_numpy()
        assert_allclose(saved[~is_missing], speeds[~is_missing])
        assert np.std((saved - speeds)[is_missing]) < speeds.std() / 2


@pytest.mark.parametrize(
    "formats",
    [
        {"date": "%Y-%m-%d", "clock": "%H:%M"},
        {"year": "%Y", "month": "%m", "day": "%d", "hour": "%H", "minute": "%M"},
        {"time": "%Y-%m-%d %H:%M"},
        {},
    ],
    ids=lambda formats: "-".join(formats) or "none",
)
def test_time_columns_are_detected_and_sensors_are_not(formats):
    speeds = make_sensor_table()[1]
    times = pd.date_range("2012-03-01", periods=len(speeds), freq="5min")
    table = pd.DataFrame({name: times.strftime(pattern) for name, pattern in formats.items()})
    table = pd.concat([table, pd.DataFrame(speeds).add_prefix("s")], axis=1)
    table.to_csv("loops.csv", index=False)
    explorer = TrafficExplorer(Path("loops.csv"))
    assert_allclose(explorer.data.value.readings, speeds)
