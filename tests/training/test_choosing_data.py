import numpy as np
import pytest
from training.roads import ingest_site, steady

from icdp import IcdpError, generate
from icdp.store.reader import Store
from icdp.training import stream as stream_module
from icdp.training.corpus import Corpus, Selection
from icdp.training.settings import Settings
from icdp.training.stream import Stream
from icdp.training.transitions import Cutter


def every(corpus):
    return corpus.moments(np.arange(len(corpus)))


def draws(corpus, store, buffer_gb=1.0, batches=200):
    stream = Stream(corpus, store.folder, buffer_gb, seed=0)
    return np.stack([stream.draw(100 * i, 100, np.random.default_rng(i)) for i in range(batches)])


def test_a_count_is_drawn_by_the_seed_and_not_by_the_order_of_logs(road_store):
    store, some = Store(road_store), Selection(transitions=100)
    entries = store.entries("train")
    first, turned, other = (
        every(Corpus(store, e, 32, some, s)) for e, s in [(entries, 0), (entries[::-1], 0), (entries, 1)]
    )
    assert np.array_equal(first, turned) and not np.array_equal(first, other)
    assert len(set(first.tolist())) == 100 and set(first.tolist()) < set(every(Corpus(store, entries, 32)).tolist())


def test_types_can_be_kept_or_balanced(reference_store):
    store = Store(reference_store)
    whole = Corpus(store, store.entries(), 32)
    counts = whole.by_type()
    tagged = Corpus(store, store.entries(), 32, Selection(types=("tagged",))).by_type()
    assert tagged == {name: count for name, count in counts.items() if name != "unknown"}
    one = Corpus(store, store.entries(), 32, Selection(types=("changing_lane",))).by_type()
    assert list(one) == ["changing_lane"] and one["changing_lane"] >= counts["changing_lane"]
    for balance, share in [(0, counts["unknown"] / len(whole)), (1, 1 / len(counts))]:
        drawn = draws(Corpus(store, store.entries(), 32, Selection(balance=balance)), store)
        assert np.mean(drawn["type"] == whole.types.index("unknown")) == pytest.approx(share, abs=0.01)


def test_one_map_can_be_chosen(reference_store):
    store = Store(reference_store)
    corpus = Corpus(store, store.entries(), 32, Selection(maps=("us-ma-boston",)))
    assert {entry.map_name for entry in corpus.entries} == {"us-ma-boston"} and len(corpus) > 0


def test_a_store_larger_than_the_buffer_is_read_ahead_and_drawn_evenly(road_store, monkeypatch):
    store, read = Store(road_store), []
    monkeypatch.setattr(stream_module, "read_ahead", lambda folder, entries: read.append(entries))
    corpus = Corpus(store, store.entries("train"), 32)
    buffer_gb = sum(entry.size for entry in corpus.entries) / 2.9e9
    drawn = draws(corpus, store, buffer_gb, batches=400)
    assert max(len(set(batch["log"])) for batch in drawn) == 2
    assert np.bincount(drawn["log"].ravel()) / drawn.size == pytest.approx([1 / 6] * 6, abs=0.015)
    assert len(read) > 30 and {len(entries) for entries in read} == {4}  # this buffer and the next
    resumed = Stream(corpus, store.folder, buffer_gb, seed=0).draw(100 * 321, 100, np.random.default_rng(321))
    assert np.array_equal(resumed, drawn[321])


def test_a_small_selection_from_a_large_store_is_soon_seen_whole(road_store):
    store = Store(road_store)
    corpus = Corpus(store, store.entries("train"), 32, Selection(transitions=30))
    stream, random = Stream(corpus, store.folder, corpus.entries[0].size / 5e8, seed=0), np.random.default_rng(0)
    assert len({moment for i in range(240) for moment in stream.draw(i, 1, random).tolist()}) == 30


def test_a_gap_in_a_track_is_masked_and_no_transition_crosses_it(tmp_path):
    broken = np.delete(steady(40, 10), np.s_[60:64], axis=0)
    store = Store(ingest_site(tmp_path, [[steady(10, 10), broken]]))
    corpus = Corpus(store, store.entries(), 32)
    moments = every(corpus)
    assert not np.isin(moments["frame"][moments["driver"] > 0], np.arange(28, 64)).any()
    agents = Cutter(corpus, Settings()).cut(moments[moments["frame"] == 70][:1]).scene.agents
    assert agents.valid[0, 0].tolist() == [True] * 5 + [False] * 4 + [True] * 7


def test_a_value_that_is_not_finite_names_its_sample(road_store):
    store = Store(road_store)
    corpus = Corpus(store, store.entries("train"), 32)
    store.log("road_000").states[20] = np.nan  # the mapping is private, so the file is untouched
    with pytest.raises(IcdpError, match="log road_000, frame 5: the ego's path is not finite"):
        Cutter(corpus, Settings()).cut(every(corpus)[5:6], for_critic=False)


def test_a_type_that_tags_no_frame_is_refused_rather_than_ignored(tmp_path):
    """Generated logs name their kind of road as a type, and tag nothing with it."""
    generate(tmp_path / "store", scenarios=1, workers=1)
    store = Store(tmp_path / "store")
    log = store.log(store.entries()[0].name)
    unused = set(log.types) - {log.types[index] for index in log.tags["type"]}
    with pytest.raises(IcdpError, match=f"unknown scenario type '{min(unused)}'"):
        Corpus(store, store.entries()[:1], 32, Selection(types=(min(unused), "unknown")))
