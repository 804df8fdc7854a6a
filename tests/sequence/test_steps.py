import numpy as np
import polars as pl
from logs import START, Studied

from maylike.data.queries import Queries
from maylike.sequence.learning.batches import Windows
from maylike.sequence.steps import BARE_CODES, DURATIONS, Steps


def everything(study):
    return np.ones(len(study.catalogue), np.bool_)


def test_a_step_has_its_action_its_given_dwell_and_the_gap_before():
    rows = [("a", 0, "view", 30), ("x", 5, "dislike", 9), ("b", 10, "click", None)]
    rows.append(("c", 10_000, "view", 0))
    events = pl.DataFrame(rows, ["item", "time", "action", "dwell"], orient="row")
    study = Studied(events.with_columns(pl.col("time") + START, user=pl.lit("u")))
    steps = Steps.of(study.log, everything(study), 10)
    assert [study.catalogue.ids[each] for each in steps.demands] == ["a", "b", "c"]
    # A duration's code is 1 + ln(1 + seconds), rounded down; the last gap also opens a session.
    assert (steps.codes - BARE_CODES).tolist() == [[0, 4, 0], [1, 0, 3], [0, 1, 10 + DURATIONS]]


def test_the_limit_counts_only_known_demands():
    study = Studied(pl.DataFrame({"user": list("uuuuv"), "item": list("abcdd")}))
    steps = Steps.of(study.log, np.array([True, True, True]), 2)
    assert (steps.offsets.tolist(), steps.demands.tolist()) == ([0, 2, 2], [1, 2])


def test_a_step_reads_the_same_in_training_as_when_it_was_the_latest(small_market):
    study = Studied(small_market.events.drop("dwell"), small_market.items)
    log = study.log
    whole = Steps.of(log, everything(study), 10_000)
    never_cancels = np.bincount(log.owners, ~log.shows_interest & (log.weights > 0)) == 0
    chosen = never_cancels[log.owners[whole.events]].nonzero()[0][::7]
    events = whole.events[chosen]
    asked = Queries.before(log, log.owners[events], events + 1, log.times[events], {})
    live = Steps.of(asked.histories, everything(study), 10_000)
    assert len(chosen) > 500
    np.testing.assert_array_equal(live.codes[live.offsets[1:] - 1], whole.codes[chosen])


def test_batches_hold_every_step_but_the_first_as_a_target_once(small_market):
    study = Studied(small_market.events, small_market.items)
    steps = Steps.of(study.log, everything(study), 10_000)
    grids = [
        each.grid() for each in Windows.covering(steps, 6).batches(np.random.default_rng(0), 512)
    ]
    targets = np.concatenate([grid[:, 1:][is_real[:, 1:]] for grid, is_real in grids])
    assert sorted(targets) == sorted(set(range(len(steps.demands))) - set(steps.offsets))
    assert max(grid.shape[1] for grid, _ in grids) == 7
    assert np.concatenate([is_real.ravel() for _, is_real in grids]).mean() > 0.95
