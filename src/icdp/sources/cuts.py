"""Where the scenarios lie in one vehicle's stretches."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from icdp.sources.stretches import Stretch

SCENARIO_FRAMES, SHORTEST_SCENARIO_FRAMES = 151, 61  # 15 s and 6 s


class Cut(NamedTuple):
    driver: int  # a position among the stretches
    start: int  # from that stretch's first frame
    frames: int


def end_to_end(stretches: list[Stretch]) -> list[Cut]:
    """Only a stretch too short for a whole scenario gives a shorter one."""
    return [
        Cut(driver, start, min(SCENARIO_FRAMES, stretch.plannable))
        for driver, stretch in enumerate(stretches)
        if stretch.plannable >= SHORTEST_SCENARIO_FRAMES
        for start in range(0, max(stretch.plannable - SCENARIO_FRAMES, 0) + 1, SCENARIO_FRAMES - 1)
    ]


def starting_at(stretches: list[Stretch], frames: Sequence[int]) -> list[Cut]:
    return [
        Cut(driver, frame - stretch.first_frame, SCENARIO_FRAMES)
        for driver, stretch in enumerate(stretches)
        for frame in frames
        if 0 <= frame - stretch.first_frame <= stretch.plannable - SCENARIO_FRAMES
    ]


def one_scenario(stretches: list[Stretch], notes: Counter[str]) -> list[Cut]:
    for driver, stretch in enumerate(stretches):
        if (count := min(SCENARIO_FRAMES, stretch.plannable)) >= SHORTEST_SCENARIO_FRAMES:
            if stretch.on_road[:count].all():
                return [Cut(driver, 0, count)]
            notes["vehicles with no scenario: the human leaves the road"] += 1
            return []
    notes["vehicles with no scenario: under 6 s on the lanes before a plan would run off the map"] += 1
    return []
