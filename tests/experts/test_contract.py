"""What every expert must do."""

import numpy as np
import pytest
from logs import Studied, walks

from maylike import bundle
from maylike.data.queries import Queries
from maylike.experts import BUILT_IN, NothingToLearn
from maylike.kernels.ragged import Ragged, rows_of

pytestmark = pytest.mark.parametrize("kind", BUILT_IN, ids=lambda kind: kind.name)

SEQUENCE = {"kind": "attention", "minutes": 0.02}


@pytest.fixture(scope="module")
def study(small_market):
    return Studied(small_market.events, small_market.items, sequence=SEQUENCE)


def batch(study, histories):
    histories = np.array(histories, np.int64)
    ends = study.log.offsets[histories + 1]
    return Queries.before(study.log, histories, ends, study.log.times[ends - 1], {})


def signals(expert, queries, demands):
    candidates = Ragged.of(np.full(len(queries), len(demands)), np.tile(demands, len(queries)))
    proposed = expert.propose(queries).lists
    return expert.score(queries, candidates, rows_of(proposed.values, proposed.find(candidates)))


def test_proposals_are_distinct_known_and_confident(kind, study):
    lists, causes = study.lessons.fitted(kind).propose(batch(study, range(50)))
    assert lists.size == 50
    assert len(lists.keys) == len(causes) > 50
    assert len(set(zip(lists.owners, lists.keys, strict=True))) == len(lists.keys)
    assert ((lists.keys >= 0) & (lists.keys < len(study.catalogue))).all()
    assert (np.isfinite(lists.values[:, 0]) & (lists.values[:, 0] > 0)).all()


def test_every_cause_has_words(kind, study):
    expert = study.lessons.fitted(kind)
    for cause in set(expert.propose(batch(study, range(20))).causes.tolist()):
        assert len(expert.explain(cause, study.catalogue).split()) > 2


def test_a_batch_gives_each_request_what_it_gets_alone(kind, study):
    expert, demands = study.lessons.fitted(kind), np.arange(len(study.catalogue))
    together = signals(expert, batch(study, range(8)), demands)
    alone = [signals(expert, batch(study, [history]), demands) for history in range(8)]
    assert together.shape == (8 * len(demands), len(expert.signals))
    assert not np.isinf(together).any()
    np.testing.assert_array_equal(together, np.concatenate(alone))


def test_a_batch_of_none_gets_nothing(kind, study):
    assert signals(study.lessons.fitted(kind), batch(study, []), np.arange(3)).shape[0] == 0


@pytest.mark.parametrize("history", [[], ["never seen", "nor this"]])
def test_empty_and_unknown_histories_and_newer_candidates_are_accepted(kind, study, history):
    expert = study.lessons.fitted(kind)
    demands = np.array([0, len(study.catalogue), len(study.catalogue) + 10**6])
    found = signals(expert, study.ask(history), demands)
    assert found.shape == (3, len(expert.signals))
    assert np.isnan(found[2, 0])


def test_a_reloaded_expert_gives_the_same_signals(kind, study, tmp_path):
    expert, demands = study.lessons.fitted(kind), np.arange(len(study.catalogue))
    bundle.write(tmp_path / "expert", expert)
    reloaded = bundle.read(tmp_path / "expert", kind, {})
    before, after = (signals(each, batch(study, range(5)), demands) for each in (expert, reloaded))
    np.testing.assert_array_equal(before, after)


def test_a_single_event_is_learned_or_declined_with_a_cause(kind):
    study = Studied(walks("a"), sequence=SEQUENCE)
    try:
        outcome = set(study.proposed(kind, ["a"]))
    except NothingToLearn as cause:
        outcome = str(cause).split()[0]
    assert outcome in ({"a"}, "no")
