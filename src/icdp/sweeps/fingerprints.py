"""The code and the data that decide a run or a result."""

from collections.abc import Iterable

from icdp.digests import digest
from icdp.planners.choose import BUILT_IN
from icdp.store.reader import LogEntry, Store

TRAINING = ("icdp.training.loop", "icdp.training.recipe")
SCORING = ("icdp.evaluation.run", *(name.split(":")[0] for name in BUILT_IN.values()))


def data_digest(store: Store, entries: Iterable[LogEntry]) -> str:
    return digest([(entry.name, entry.digest, entry.role, store.maps[entry.map_name].digest) for entry in entries])
