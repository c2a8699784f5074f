import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from pipeline.actions.constraints import PickRules
from pipeline.evaluation.arena import Arena
from pipeline.evaluation.players import ExpertPlayer
from pipeline.evaluation.settings import EvaluationSettings
from pipeline.games.city import City
from pipeline.games.city.settings import CitySettings
from pipeline.learn.cloning import CloningModule, fit_clone, split_by_episode
from pipeline.learn.demo_dataset import build_dataset
from pipeline.learn.demonstrations import record_episodes
from pipeline.learn.runtime import Checkpoints
from pipeline.learn.settings import CloningSettings, TrainerSettings
from pipeline.learn.training import TrainingRun
from tests.learn.toys import Buffet, make_ppo, train, unstarted_ppo
from tests.policy.scenes import SMALL

CPU = TrainerSettings(accelerator="cpu", precision="32-true")
GPU = TrainerSettings(accelerator="gpu")
ROOT = Path(__file__).parents[2]


class Killed(Exception):
    pass


def fit(env, trainer=CPU, *, scores=None, checkpoints=None, kill_at=None, **settings):
    scores = iter(scores or range(99))

    def report(steps, share, metrics):
        if steps == kill_at:
            raise Killed

    ppo = unstarted_ppo(env, **settings)
    run = TrainingRun(ppo, trainer, validate=lambda: next(scores), report=report, checkpoints=checkpoints)
    run.fit()
    return run.module


def fit_city(path, resume=None, kill_at=None, trainer=CPU):
    """Rollouts of 7 steps, so that the checkpoint falls in the middle of episodes."""
    settings = {"updates": 4, "num_steps": 7, "validations": 2, "policy": replace(SMALL, recurrent=True)}
    checkpoints = Checkpoints(Path(path), {}, resume)
    env = City(CitySettings()).make(4)
    return fit(env, trainer, checkpoints=checkpoints, kill_at=kill_at, pretrained=True, **settings)


def test_lightning_equals_the_plain_loop_and_counts_environment_steps():
    plain, module = make_ppo(Buffet(8), updates=3, update_epochs=2), fit(Buffet(8), updates=3, update_epochs=2)
    train(plain)
    torch.testing.assert_close(module.network.state_dict(), plain.network.state_dict(), rtol=0, atol=0)
    assert [row["step"] for row in module.record.history] == [0, 128, 256, 384]
    assert {int(state["step"]) for state in module.trainer.optimizers[0].state.values()} == {3 * 2 * 2}


def test_four_updates_equal_two_and_two_more_in_a_new_process(tmp_path):
    whole = fit_city(tmp_path / "whole.ckpt")
    with pytest.raises(Killed):
        fit_city(tmp_path / "half.ckpt", kill_at=3 * 28)
    assert torch.load(tmp_path / "half.ckpt", weights_only=True)["ppo"]["updates"] == 2
    script = (
        f"import sys, torch; torch.set_num_threads({torch.get_num_threads()});"
        "from tests.learn.test_lightning import fit_city; fit_city(*sys.argv[1:])"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "rest.ckpt", tmp_path / "half.ckpt"], cwd=ROOT, check=True)
    resumed = torch.load(tmp_path / "rest.ckpt", weights_only=True)
    torch.testing.assert_close(resumed["state_dict"], whole.state_dict(), rtol=0, atol=0)
    assert [row["step"] for row in resumed["training"]["history"]] == [0, 28, 56, 84, 112]
    again = fit_city(tmp_path / "none.ckpt", resume=tmp_path / "rest.ckpt")
    torch.testing.assert_close(again.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_a_checkpoint_from_another_kind_of_device_resumes_and_says_that_it_is_not_exact(tmp_path):
    with pytest.raises(Killed):
        fit_city(tmp_path / "half.ckpt", kill_at=3 * 28)
    content = torch.load(tmp_path / "half.ckpt", weights_only=True)
    content["ppo"]["generator"] = torch.arange(16, dtype=torch.uint8)  # CUDA's: a seed and an offset
    del content["ppo"]["awaits_reward"], content["ppo"]["open_decisions"]  # older checkpoints lack them
    torch.save(content, tmp_path / "cuda.ckpt")
    with pytest.warns(UserWarning, match="another kind of device.*not bit-exact"):
        resumed = fit_city(tmp_path / "rest.ckpt", resume=tmp_path / "cuda.ckpt")
    assert [row["step"] for row in resumed.record.history] == [0, 28, 56, 84, 112]


@pytest.mark.gpu
@pytest.mark.parametrize(("first", "second"), [(GPU, CPU), (CPU, GPU)])
def test_a_checkpoint_moves_between_a_gpu_and_a_cpu(tmp_path, first, second):
    with pytest.raises(Killed):
        fit_city(tmp_path / "half.ckpt", kill_at=3 * 28, trainer=first)
    with pytest.warns(UserWarning, match="not bit-exact"):
        resumed = fit_city(tmp_path / "rest.ckpt", resume=tmp_path / "half.ckpt", trainer=second)
    assert [row["step"] for row in resumed.record.history] == [0, 28, 56, 84, 112]


def test_the_best_weights_are_kept_beside_the_last():
    module = fit(Buffet(8), updates=3, validations=3, scores=[1, 5, 2, 3])
    once = make_ppo(Buffet(8), updates=3)
    train(once, 1)
    assert (module.record.best_step, module.record.best_score) == (128, 5)
    torch.testing.assert_close(module.record.best_weights, once.network.state_dict())


def test_seed_zero_seeds_and_seeds_differ():
    first, again, other = (make_ppo(Buffet(4), seed=seed).collect().samples.log_prob for seed in (0, 0, 1))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


TRAINERS = [
    replace(CPU, precision="bf16-mixed"),
    *(
        pytest.param(TrainerSettings(accelerator="gpu", precision=precision, compile=compiled), marks=pytest.mark.gpu)
        for precision, compiled in (("32-true", False), ("bf16-mixed", False), ("16-mixed", False), ("auto", True))
    ),
]


@pytest.mark.parametrize("trainer", TRAINERS)
def test_ppo_learns_at_each_precision_from_ratios_of_one(trainer):
    history = fit(Buffet(16), trainer, updates=20, minibatch_size=256, gamma=0.0, lr=2e-2).record.history[1:]
    assert max(row["approx_kl"] for row in history) < 1e-5  # one minibatch an update: scored before any step
    assert history[-1]["picks_per_step"] > history[0]["picks_per_step"] + 1


def test_compiling_changes_neither_the_result_nor_the_names_of_the_weights(monkeypatch):
    graphs, compile_with = [], torch.compile

    def counting(graph, _):
        graphs.append(graph)
        return graph.forward

    monkeypatch.setattr(torch, "compile", lambda *args, **options: compile_with(*args, backend=counting, **options))
    eager, compiled = (fit(Buffet(4), replace(CPU, compile=flag), updates=2) for flag in (False, True))
    assert graphs
    torch.testing.assert_close(compiled.state_dict(), eager.state_dict())


def clone_city(trainer, policy=SMALL, **settings):
    env = City(CitySettings()).make(24)
    decoder = make_ppo(env, policy=policy).decoder
    expert = ExpertPlayer(env, "payback", PickRules.of(env.spec.actions))
    dataset = build_dataset(decoder, record_episodes(env, expert, np.arange(100, 124)), seats=2)
    module = CloningModule(decoder, CloningSettings(**settings), lambda *_: None)
    fit_clone(module, dataset, trainer, seed=0)
    return module, Arena(env, np.arange(24), EvaluationSettings(), None)


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("trainer", [CPU, pytest.param(GPU, marks=pytest.mark.gpu)])
def test_a_clone_plays_nearly_as_well_as_its_expert(trainer, recurrent):
    module, arena = clone_city(trainer, replace(SMALL, recurrent=recurrent), epochs=8, batch_size=32, lr=2e-2)
    clone, expert = (arena.play(player) for player in (arena.policy(module.decoder), arena.expert("payback")))
    assert clone.scores.mean() > 0.9 * expert.scores.mean()
    assert clone.illegal_actions == 0


def test_cloning_stops_early_and_keeps_its_best_epoch():
    module, _ = clone_city(CPU, epochs=50, batch_size=512, lr=1e-30, patience=2)
    assert (module.best_epoch, len(module.history)) == (0, 3)


def test_the_held_out_split_keeps_episodes_whole():
    episode = np.repeat(np.arange(20), 5)
    held_out = split_by_episode(episode, 0.25, np.random.default_rng(0))
    assert held_out.sum() == 25
    assert not set(episode[held_out]) & set(episode[~held_out])
    assert not split_by_episode(episode, 0, np.random.default_rng(0)).any()
