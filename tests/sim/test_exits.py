import numpy as np
import pytest
from training.roads import drive, ingest_site

import icdp


@pytest.mark.parametrize(("drift", "on_road"), [(0.0, 1), (-0.03, 0)])
def test_outrunning_the_human_to_the_maps_edge_is_not_leaving_the_road(drift, on_road, tmp_path):
    """The map ends at 400 m. The human slows to a crawl well before that, and the planner keeps its speed."""
    speeds = np.maximum(10 - np.arange(200) / 5, 1)
    store = ingest_site(tmp_path, [[drive(320 + np.cumsum(speeds) / 10)]], ["val"])

    class Onwards:
        def plan(self, situation):
            return situation.to_world([[step, drift * step**2 / 20, drift * step / 10] for step in range(1, 31)])

    result = icdp.eval(Onwards, store, tmp_path / "result", mode="nonreactive")
    (outcome,) = result.outcomes
    assert outcome.metrics["drivable_area_compliance"] == on_road
    assert outcome.metrics["ego_progress_along_expert_route"] == 1
    if on_road:
        assert 393 < result.replay(outcome).ego[-1, 0] < 396.5
