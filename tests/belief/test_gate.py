import math

import numpy as np
import pytest

from pipeline.belief.drawing import why_masked
from pipeline.belief.tables import Source
from pipeline.errors import IllegalActionError
from tests.belief.vault import LIMIT, ROW, Table


def reason(table, name):
    return why_masked(table.episode, table.episode.graph.operators.index(name))


def test_at_first_the_queries_open_down_to_the_level_that_can_help():
    table = Table()
    assert table.gate.standing["confidence"] == 0  # waiting is always feasible, and does not count
    assert table.open == {"wait", "walk", "probe_pre", "probe_all_pre", "pockets"}
    assert reason(table, "mirror") == "an earlier level of queries can help"
    assert reason(table, "unlock") == "knows of no thing"
    assert reason(table, "leave") == "needs self.door_open"


def test_levels_that_cannot_help_give_way():
    table = Table()
    table.play("pockets")
    assert table.gate.standing["confidence"] == 0.75
    assert table.open == {"wait", "walk", "mirror", "relation_between", "fusion_summary"}
    assert reason(table, "break_out") == "confidence is too low for a macro"


def test_confidence_is_similarity_times_completeness():
    table = Table()
    table.play("pockets", "walk")
    held = 0.95**2
    assert table.gate.standing["confidence"] == pytest.approx(
        (held + 1) / math.sqrt(2 * (held**2 + 1)) * (held + 3) / 4
    )
    assert table.open == {"wait", "unlock", "break_out"}
    assert reason(table, "mirror") == "confidence is high, so queries are shut"


def test_a_risky_action_closes_while_a_precondition_is_in_doubt():
    table = Table(belief={"confident": 0.95})
    table.play("pockets", "walk", "wait", "wait", "wait")
    assert reason(table, "unlock") == "risky, and a precondition is in doubt"
    assert "pockets" in table.open  # though the atom is still known
    table.play("pockets")
    assert "unlock" in table.open


def test_an_action_closes_when_its_precondition_fades():
    table = Table()
    table.play("pockets", "walk", *["wait"] * 12)
    assert reason(table, "unlock") == "unsure that tool.held"


def test_queries_open_at_high_confidence_when_much_is_uncertain():
    sure = Table(belief={"uncertainty": 0.5})
    unsure = Table(belief={"uncertainty": 0.2})
    for table in (sure, unsure):
        table.episode.game.state["door_open"] = True
        table.play("wait")
        assert (table.gate.standing["confidence"], table.gate.standing["uncertainty"]) == (1, pytest.approx(1 / 3))
    assert ("pockets" in sure.open, "pockets" in unsure.open) == (False, True)


def test_a_chain_counts_the_effects_of_its_earlier_links():
    table = Table(belief={"macro_thresholds": {"break_out": 0.0}})
    assert reason(table, "break_out") == "a link of the chain is not feasible"
    table.play("pockets")
    before = table.belief.atoms.copy()
    table.gate.update()
    assert np.array_equal(table.belief.atoms, before)
    step_result = table.play("break_out")
    assert (step_result.terminated[0], step_result.duration[0]) == (True, 4)


@pytest.mark.parametrize(("seed", "steps", "rejected"), [(1, 2, False), (2, 3, True), (3, 3, False)])
def test_a_macro_breaks_off_at_danger_a_refusal_or_a_link_that_no_longer_holds(seed, steps, rejected):
    step_result = Table(seed, belief={"macro_thresholds": {"break_out": 0.7}}).play("pockets", "break_out")
    assert (step_result.done[0], step_result.duration[0], step_result.rejected[0]) == (False, steps, rejected)


def test_switches():
    assert Table(belief={"queries": False}).open == {"wait", "walk"}
    table = Table(belief={"macros": False})
    table.play("pockets", "walk")
    assert table.open == {"wait", "unlock"}
    table = Table(belief={"gate": False})
    table.play("pockets")
    assert {"break_out", "mirror", "fusion_summary"} <= table.open


def test_the_path_to_the_goal_shortens():
    table = Table()
    assert table.gate.standing["path_length"] == 20
    table.play("pockets", "walk")
    assert table.gate.standing["path_length"] == 2
    table.play("unlock")
    assert table.gate.standing["path_length"] == 1


def test_computed_queries_change_only_the_belief():
    table = Table(2, belief={"confident": 0.99})
    (probe,) = table.gate.open("probe_all_pre")
    table.play("probe_all_pre")
    assert (table.belief.value(probe.first, "gaps"), table.belief.value(probe.first, "ready", -1)) == (1, 0)
    table.play("pockets", "fusion_summary")
    assert table.belief.value(0, "coherence") == 1
    key = table.gate.open("relation_between")[0].first
    table.play("relation_between")
    assert table.belief.value(key, "adjacent") == 1
    assert table.belief.now == 0


def test_failure_reason_blames_the_weakest_precondition():
    table = Table(2, belief={"gate": False})
    table.play("pockets", "walk")
    assert "failure_reason" not in table.open
    table.play("unlock", "failure_reason")
    assert reason(table, "unlock") == "unsure that tool.held"


@pytest.mark.parametrize("gate", [True, False])
def test_no_run_of_queries_is_endless(gate):
    table = Table(belief={"gate": gate})
    for _ in range(20):
        queries = table.open & set(table.episode.graph.sections[1])
        if queries:
            table.play(min(queries))
    assert not queries


def test_rewards_by_hand():
    table = Table()
    rewards = [table.play(name).rewards[0, 0] for name in ("pockets", "walk", "unlock", "leave")]
    assert rewards == pytest.approx([2 * 0.5 - 0.1 * 0.05, 0.5 - 0.01, 2 + 0.5 - 0.01, 10 - 0.01])
    assert Table(rewards={"flat_query_charge": True}).play("pockets").rewards[0, 0] == pytest.approx(0.9)
    assert Table(2).play("pockets", "walk", "unlock").rewards[0, 0] == pytest.approx(-0.11)


def test_no_bonus_is_paid_twice():
    table = Table(belief={"gate": False})
    table.play("pockets", "walk", "unlock")
    table.episode.game.state["door_open"] = False
    assert table.play("wait", "unlock").rewards[0, 0] == pytest.approx(-0.01)
    paid = []
    for _ in range(2):
        table.play("wait")
        table.belief.tell(0, "alarm", True, Source.MODEL, 0.7)
        table.gate.update()
        paid.append(table.play("resolve_conflict").rewards[0, 0] + 0.1 * 0.12)
    assert paid == pytest.approx([0.2, 0.0])


def test_the_step_limit_truncates():
    table = Table()
    step_result = table.play(*["wait"] * LIMIT)
    assert (step_result.truncated[0], step_result.terminated[0]) == (True, False)
    assert not table.env.observe().action_mask.legal.any()
    assert table.env.results(ROW).metrics["game_steps"].item() == LIMIT


def test_a_masked_pick_is_refused():
    table = Table()
    with pytest.raises(IllegalActionError, match="masked"):
        table.env.step(np.array([[[0, table.episode.graph.operators.index("leave")]]]))


def test_the_drawing_escapes_the_games_text():
    assert "&lt;b&gt;A vault." in Table().env.draw(0)
