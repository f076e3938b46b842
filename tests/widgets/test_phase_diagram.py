import asyncio

import numpy as np

from sparsekit import lp
from sparsekit_widgets import PhaseDiagramExplorer


def test_phase_diagram_shows_library_result_with_low_sparsity_at_bottom():
    explorer = PhaseDiagramExplorer()
    rates, baseline_rates = explorer.rate_image.image, explorer.baseline_image.image
    l1 = lp.phase_diagram(60, range(6, 49, 6), range(2, 39, 4), 1, n_trials=3, random_state=0)
    np.testing.assert_array_equal(baseline_rates, l1.success[::-1])
    assert rates.sum() > baseline_rates.sum()
    assert (rates[-1, -1], rates[0, 0]) == (1, 0)


def test_phase_diagram_draws_partial_result():
    explorer = PhaseDiagramExplorer()

    async def run():
        explorer.controls["p"].value = 0.2
        async with asyncio.timeout(60):
            while not explorer.readout.startswith("Filling in"):
                await asyncio.sleep(0)
        assert 0 < np.isfinite(explorer.rate_image.image).mean() < 1
        explorer.close()

    asyncio.run(run())
