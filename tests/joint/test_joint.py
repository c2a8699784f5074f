import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.actions.constraints import PickRules, random_picks
from pipeline.checks.settings import ValidationSettings
from pipeline.checks.validation import validate
from pipeline.envs.loading import describe_environment, load_environment
from pipeline.errors import IllegalActionError, InputError
from pipeline.evaluation.matches import play_match
from pipeline.evaluation.players import ExpertPlayer
from pipeline.evaluation.seeds import evaluation_seeds, training_seeds, validation_seeds
from pipeline.games.joint.mix import Mix
from tests.belief.vault import LIMIT, ROW, Table
from tests.joint.games import CORRIDOR, VAULT, joint


def pair(score=None, **vault):
    return joint(score, corridor={"env": CORRIDOR}, vault={"env": VAULT, **vault})


def expert_match(environment, seeds):
    with environment.make(3) as env:
        return play_match(env, ExpertPlayer(env, "scripted", PickRules.of(env.spec.actions)), seeds)


@given(st.lists(st.integers(1, 9), min_size=1, max_size=4))
@settings(derandomize=True, max_examples=30, deadline=None)
def test_each_member_gets_its_share_and_the_first_seeds_of_the_same_range(weights):
    mix = Mix(weights, weights[::-1], weights)
    count = 3 * sum(weights)
    for first_seeds in (evaluation_seeds, validation_seeds):
        member, own = mix.of_seeds(first_seeds(count))
        assert member[: len(weights)].tolist() == list(range(len(weights)))
        for number, weight in enumerate(weights):
            assert own[member == number].tolist() == first_seeds(3 * weight).tolist()
    lowest = validation_seeds(2**20)[-1] + 1
    seeds = np.append(training_seeds(np.random.default_rng(0), 20_000), [lowest, 2**31 - 1])
    member, own = mix.of_seeds(seeds)
    assert ((lowest <= own) & (own < 2**31)).all()
    assert np.bincount(member) / len(seeds) == pytest.approx(np.array(weights[::-1]) / sum(weights), abs=0.02)


def test_equal_names_are_shared_and_a_namesake_of_another_shape_is_not():
    alone = load_environment(VAULT).spec
    spec = joint(corridor={"env": CORRIDOR}, one={"env": VAULT}, two={"env": VAULT}).spec
    assert spec.actions.layout.names == ("execute:wait", "execute:run", *alone.actions.layout.names[1:])
    own = [field.name for field in alone.observations.fields]
    assert list(spec.observations.columns) == ["joint.member", "steps", "goal", "one.goal", *own[1:]]
    assert len(spec.observations.point_features) == len(alone.observations.point_features) + 1


def test_a_member_plays_as_it_does_alone_whatever_plays_beside_it():
    environment = pair()
    rng = np.random.default_rng(0)
    table = Table(seed=2)
    env = environment.make(2)
    own = table.env.spec
    seen = environment.spec.observations
    env.reset(np.arange(2), np.array([5, 0]))
    types = [env.spec.actions.layout.index[name] for name in own.actions.layout.names]
    described = [seen.point_features.index(name) for name in own.observations.point_features]
    done = False
    steps = 0
    while not done:
        timestep = env.observe()
        expected = table.env.observe()
        fields = seen.split(timestep.observation.features[:1])
        points = expected.action_mask.legal.shape[1]
        for name, values in own.observations.split(expected.observation.features).items():
            assert (fields.pop("vault.goal" if name == "goal" else name) == values).all()
        assert {name: values[0].tolist() for name, values in fields.items()} == {
            "joint.member": [0, 1],
            "steps": [0],
            "goal": [0, 0],
        }
        assert (timestep.observation.points[0, :points][:, described] == expected.observation.points[0]).all()
        assert (timestep.action_mask.legal[0, :points][:, types] == expected.action_mask.legal[0]).all()
        assert timestep.action_mask.legal[0].sum() == expected.action_mask.legal.sum()

        picks = random_picks(timestep.action_mask, PickRules.of(env.spec.actions), rng)
        point = picks[0, 0, 0]
        atype = types.index(picks[0, 0, 1])
        assert env.describe(0, *picks[0, 0]) == table.env.describe(0, point, atype)
        assert env.draw(0).endswith(table.env.draw(0))
        step_result = env.step(picks)
        alone = table.env.step(np.array([[[point, atype]]]))
        assert all((values[:1] == getattr(alone, name)).all() for name, values in step_result.arrays())
        done = alone.done[0]
        steps = steps + 1
        # The neighbour changes its game in mid-episode, and leaves a vault behind that is not finished.
        env.reset(np.array([1]), np.array([steps]))
    assert steps >= LIMIT / 2


def test_each_member_is_aggregated_on_its_own_episodes():
    environment = pair(episodes=2)
    match = expert_match(environment, evaluation_seeds(9))
    summary = environment.aggregate_metrics(match.metrics)
    vault = environment.members["vault"]
    alone = vault.aggregate_metrics(expert_match(vault, evaluation_seeds(6)).metrics)
    assert {name: summary[f"vault_{name}"] for name in alone} == alone
    assert (summary["corridor_episodes"], summary["corridor_mean"], summary["corridor_success_rate"]) == (3, 1, 1 / 3)
    assert summary["success_rate"] == pytest.approx((1 / 3 + alone["success_rate"]) / 2)
    assert match.scores[::3].tolist() == [0, 1, 2]
    assert match.illegal_actions == 0


def test_only_rates_and_shares_are_averaged_over_the_members():
    environment = joint(one={"env": VAULT}, two={"env": VAULT})
    summary = environment.aggregate_metrics(expert_match(environment, evaluation_seeds(2)).metrics)
    overall = [name for name in summary if not name.startswith(("one_", "two_"))]
    assert overall == ["success_rate", "query_share", "macro_share", "rejection_rate"]


def test_a_metric_can_stand_in_for_the_scores():
    assert expert_match(pair("success"), evaluation_seeds(6)).scores[::2].tolist() == [0, 1, 0]
    with pytest.raises(InputError, match="corridor has no metric 'gold', only score, success"):
        expert_match(pair("gold"), evaluation_seeds(1))


def test_a_pick_of_another_members_type_is_refused_before_anyone_moves():
    env = pair().make(2)
    env.reset(np.arange(2), np.arange(2))
    before = env.observe().copy()
    run = env.spec.actions.layout.index["execute:run"]
    with pytest.raises(IllegalActionError, match=r"row 1 \(vault\)"):
        env.step(np.array([[[1, run]], [[0, run]]]))
    assert env.members[0].env.steps[0] == 0
    assert (env.observe().observation.features == before.observation.features).all()


def test_validation_passes():
    budgets = {"steps": 400, "branch_steps": 100, "repeat_steps": 200, "episode_steps": 8, "instances": 4}
    findings = validate(pair(), ValidationSettings(**budgets, heuristic_mask=True, rejection_rate=0.5), 0)
    statuses = {verdict.name: verdict.status for verdict in findings.verdicts}
    assert [statuses[name] for name in ("contract", "never_empty", "deterministic")] == ["passed"] * 3


def test_hindsight_and_the_training_state_pass_through():
    environment = joint(vault={"env": VAULT}, corridor={"env": CORRIDOR | {"length": 99}})
    table = Table(training=True)
    env = environment.make(2)
    names = environment.spec.actions.layout.names
    env.set_progress(0.0)
    env.reset(np.arange(2), np.zeros(2, np.int64))
    for name in ("pockets", "walk", "unlock", *["wait"] * (LIMIT - 3)):
        atype = next(at for at, whole in enumerate(names) if whole.endswith(f":{name}"))
        env.step(np.array([[[table.gate.open(name)[0].point, atype]], [[0, 0]]]))
        table.play(name)
    (timestep, picks) = env.hindsight()
    (expected, _) = table.env.hindsight()
    assert [names[atype] for atype in picks[:, 0, 1]] == ["query:pockets", "execute:walk", "execute:unlock"]
    assert timestep.action_mask.legal[np.arange(3), picks[:, 0, 0], picks[:, 0, 1]].all()
    assert (
        timestep.observation.features[:, 2 : 2 + table.env.spec.observations.size] == expected.observation.features
    ).all()
    metrics = env.training_metrics()
    assert (metrics["vault_decisions"], metrics["vault_success_rate"]) == (LIMIT, 0)
    resumed = environment.make(2)
    resumed.load_training_state(env.training_state())
    assert resumed.members[0].env.weight == table.env.weight != Table().env.weight


def test_its_description_builds_an_equal_environment_and_null_leaves_a_member_out():
    described = describe_environment(joint(corridor={"env": CORRIDOR}, vault=None))
    assert described["members"]["corridor"]["env"]["length"] == 3
    assert describe_environment(load_environment(described)) == described
    with load_environment(described).make(1) as env:
        env.reset(ROW, ROW)
    assert env.members[0].env.closed


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"vault": None}, "at least one environment"),
        ({"a.b": {"env": VAULT}}, "lower-case letters and digits"),
        ({"vault": {"env": VAULT, "rows": 0}}, "rows must be at least 1"),
        ({"vault": {"env": VAULT | {"belif": {}}}}, r"env\.members\.vault\.env\.belif: unknown key"),
        ({"vault": {"env": {}}}, r"env\.members\.vault\.env\.class is required"),
        ({"vault": {"env": VAULT | {"belief": {"hypergraph": "lost.yaml"}}}}, "vault: the hypergraph lost.yaml"),
        (
            {"tiles": {"env": {"class": "pipeline.games.mahjong:Mahjong"}}},
            "tiles cannot be a member: it has several seats",
        ),
    ],
)
def test_members_that_cannot_work_are_refused(members, message):
    with pytest.raises(InputError, match=message):
        joint(**members)
