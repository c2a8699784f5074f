import pytest

from pipeline.belief.atoms import Belief
from pipeline.belief.hypergraph import Hypergraph
from pipeline.belief.settings import BeliefSettings
from pipeline.belief.tables import Source
from pipeline.errors import EnvironmentFault
from tests.belief.vault import GRAPH


@pytest.fixture
def belief():
    return Belief(Hypergraph(GRAPH, BeliefSettings()))


def test_confidence_fades_with_age_at_each_relations_rate(belief):
    key = belief.add("thing", "key")
    for entity, relation in ((0, "alarm"), (0, "rested"), (key, "key")):
        belief.tell(entity, relation, True)
    belief.advance(1)
    belief.advance(12)
    assert belief.confidence(0, "alarm") == pytest.approx(0.95**13)
    assert belief.confidence(0, "rested") == pytest.approx(0.5**13)
    assert belief.confidence(key, "key") == 1
    assert belief.value(0, "alarm") == 1
    belief.advance(1)
    assert belief.value(0, "alarm", default=-1) == -1


def test_an_atom_that_was_never_seen_is_uncertain(belief):
    assert belief.confidence(0, "outside") == 0
    assert list(belief) == []


@pytest.mark.parametrize("source", [Source.SEEN, Source.EFFECT])
def test_a_change_of_state_is_no_conflict(belief, source):
    belief.tell(0, "alarm", True)
    belief.advance(1)
    belief.tell(0, "alarm", False, source)
    assert belief.value(0, "alarm", default=-1) == 0
    assert belief.conflicts() == []


def test_sources_that_agree_about_a_moment_fuse(belief):
    belief.tell(0, "alarm", True, Source.EFFECT, 0.8)
    belief.tell(0, "alarm", True, Source.MODEL, 0.6)
    (atom,) = belief
    assert (atom.source, atom.confidence) == (Source.FUSED, pytest.approx(1 - 0.2 * 0.4))


@pytest.mark.parametrize("order", [1, -1])
def test_sources_that_disagree_about_a_moment_conflict_until_resolved(belief, order):
    for value, source, confidence in [(True, Source.EFFECT, 0.9), (False, Source.MODEL, 0.6)][::order]:
        belief.tell(0, "alarm", value, source, confidence)
    assert len(belief.conflicts()) == 1
    assert belief.value(0, "alarm", default=-1) == -1
    assert len(belief.resolve()) == 1
    assert (belief.value(0, "alarm"), belief.confidence(0, "alarm")) == (1, pytest.approx(0.9))
    assert belief.conflicts() == []


def test_what_is_seen_stands_in_a_conflict(belief):
    belief.tell(0, "alarm", True, Source.EFFECT)
    belief.tell(0, "alarm", False)
    belief.tell(0, "alarm", False)
    assert (belief.value(0, "alarm", default=-1), belief.confidence(0, "alarm")) == (0, 1)
    assert len(belief.conflicts()) == 1


@pytest.mark.parametrize(("age", "value", "conflicts"), [(1, 1, 0), (6, 1, 1), (12, 0, 0)])
def test_a_models_later_word_is_weighed_against_what_is_believed(belief, age, value, conflicts):
    belief.tell(0, "alarm", True)
    belief.advance(age)
    belief.tell(0, "alarm", False, Source.MODEL, 0.7)
    assert (belief.value(0, "alarm", None), len(belief.conflicts())) == (value, conflicts)


def test_a_full_kind_says_so(belief):
    for name in "abc":
        belief.add("thing", name)
    with pytest.raises(EnvironmentFault, match="room for 3 of the kind thing"):
        belief.add("thing", "d")
