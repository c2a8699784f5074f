import gc
import json
import logging
import os
import random
import signal

import gymnasium
import numpy as np
import pandas
import pytest
import torch
from hydra import compose, initialize_config_dir
from lightning.pytorch.callbacks import EarlyStopping
from lightning.pytorch.loggers import CSVLogger

import maskwright
from pipeline.cli import main
from pipeline.composition import as_overrides
from tests.library.toys import SMALL, UPDATE, AfterUpdate, Match, ReturnHead, mask_of
from tests.workflow.runs import mlflow_runs, results, without_charts

pytestmark = pytest.mark.usefixtures("workdir")


def train(env=Match, updates=6, config=None, **options):
    with without_charts():
        return maskwright.train(env, updates * UPDATE, config=SMALL | (config or {}), **options)


def test_it_learns_and_leaves_no_trace(workdir, capsys):
    def state():
        generators = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
        logs = list(logging.root.handlers), logging.root.level, logging.getLogger("lightning.pytorch").level
        return generators, handlers, logs, gc.get_threshold(), torch.get_num_threads(), torch.is_grad_enabled()

    with torch.no_grad():
        before = state()
        result = train(verbose=False)
        assert state() == before
    assert not list(workdir.iterdir())
    assert capsys.readouterr() == ("", "")
    assert result.checks.passed
    assert result.metrics["ppo"]["mean"] == 4 > result.metrics["random"]["mean"]
    assert [result.policy.act(digit, mask_of(digit)) for digit in range(4)] == [0, 1, 2, 3]
    history = pandas.DataFrame(result.history)
    assert history["step"].tolist() == [UPDATE * number for number in range(1, 7)]
    assert history["validation_score"].iloc[-1] == 4
    scores = maskwright.evaluate(result.policy, Match, episodes=16, config=SMALL)
    assert scores["ppo"]["mean"] == 4
    assert scores["random"] == result.metrics["random"]


def test_the_call_and_the_command_give_the_same_files(workdir):
    result = train(out_dir="call", seed=3)
    overrides = [*as_overrides(SMALL), "experiment=gym", "env.factory=tests.library.toys:Match", "seed=3"]
    with without_charts():
        assert main(["run", *overrides, f"ppo.total_steps={6 * UPDATE}", "out_dir=command"]) == 0
    assert results("call") == results("command")
    assert result.metrics == json.loads((workdir / "command/metrics.json").read_text())
    assert main(["evaluate", "policy=call/policy", "effort=smoke", "tracking.enabled=false"]) == 0
    assert not (workdir / "mlflow").exists()


def test_a_lambda_an_instance_and_an_id_train_alike(monkeypatch):
    monkeypatch.setitem(gymnasium.registry, "Match-v0", gymnasium.envs.registration.EnvSpec("Match-v0", Match))
    first, *others = (train(env, updates=2).history for env in (lambda: Match(), Match(), "Match-v0"))
    assert others == [first, first]


def test_an_expert_is_cloned_and_the_run_is_logged(workdir):
    result = train(updates=2, expert=lambda digit, mask: digit, config={"tracking.enabled": True})
    assert result.metrics["expert"]["mean"] == 4
    assert "bc" in result.metrics
    (logged,) = mlflow_runs(kind="run")[1]
    assert logged.data.metrics["ppo.mean"] == result.metrics["ppo"]["mean"]
    assert [path.name for path in workdir.iterdir()] == ["mlflow"]


def test_a_callback_sees_each_update_and_can_stop_the_run(workdir):
    callback = AfterUpdate(2, lambda trainer: setattr(trainer, "should_stop", True))
    result = train(callbacks=[callback], logger=CSVLogger("logs"))
    assert [row["step"] for row in callback.outputs] == [row["step"] for row in result.history] == [UPDATE, 2 * UPDATE]
    assert "validation_score" in result.history[-1]
    assert not result.interrupted
    logged = pandas.read_csv(workdir / "logs/lightning_logs/version_0/metrics.csv").dropna(subset="entropy")
    assert logged["step"].tolist() == [UPDATE, 2 * UPDATE]
    assert logged["entropy"].tolist() == pytest.approx([row["entropy"] for row in result.history])
    assert result.history[0] == train().history[0]  # callbacks change no number


def test_a_run_that_stops_between_validations_still_has_a_score_for_other_callbacks():
    stop = AfterUpdate(1, lambda trainer: setattr(trainer, "should_stop", True))
    stopping = EarlyStopping("validation_score", mode="max")
    result = train(updates=20, callbacks=[stop, stopping], config={"ppo.validations": 1})
    assert stopping.best_score.item() == pytest.approx(result.history[-1]["validation_score"])


def test_lightnings_early_stopping_reads_the_validation_score():
    stopping = EarlyStopping("validation_score", mode="max", stopping_threshold=3.9)
    result = train(updates=60, callbacks=stopping, config={"ppo.validations": 30})
    assert result.history[-1]["validation_score"] == 4
    assert len(result.history) < 30


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_returns_the_best_policy_so_far_and_sigterm_does_not(number):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    callback = AfterUpdate(3, lambda _: os.kill(os.getpid(), number))
    try:
        if number == signal.SIGTERM:
            with pytest.raises(KeyboardInterrupt):
                train(updates=50, callbacks=callback)
        else:
            result = train(updates=50, callbacks=callback)
            assert result.interrupted
            assert result.metrics["ppo"]["best_step"] == result.history[-1]["step"] == 3 * UPDATE
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)


def test_a_loss_and_an_encoder_are_added_from_outside(monkeypatch):
    class Encoder(torch.nn.Module):
        def __init__(self, spec, width):
            super().__init__()
            self.table = torch.nn.Embedding(4, width)

        def forward(self, fields):
            (digits,) = fields.values()
            return self.table(digits.long().flatten())

    head = ReturnHead()
    before = head.out.weight.detach().clone()
    result = train(auxiliary_losses=[head], encoder=Encoder)
    assert head.progress == pytest.approx(np.arange(6) / 6)
    assert not torch.equal(head.out.weight, before)
    assert all(row["return_head"] > 0 for row in result.history)
    assert result.metrics["ppo"]["mean"] == 4
    result.policy.save("kept")
    monkeypatch.setattr("pipeline.references._REGISTERED", {})  # as in a new process
    with pytest.raises(maskwright.InputError, match="Encoder"):
        maskwright.load_policy("kept")
    assert maskwright.load_policy("kept", encoder=Encoder).act(2, mask_of(2)) == 2


class Leaky(Match):
    def action_masks(self):
        return np.ones(4, bool)

    def step(self, action):
        assert mask_of(self.digit)[action]
        return super().step(action)


def test_a_failed_check_is_a_verdict_and_stops_training():
    assert maskwright.check(Match, config=SMALL).passed
    verdict = maskwright.check(Leaky, config=SMALL)
    assert not verdict
    assert "failed sound" in repr(verdict)
    assert "maskwright-" not in repr(verdict)  # the scratch folder is gone
    with pytest.raises(maskwright.CheckFailed, match="sound"):
        train(Leaky)


def test_a_fault_in_training_comes_with_the_best_policy():
    broken = []

    class Breaks(Match):
        def step(self, action):
            if broken:
                raise RuntimeError("the licence ran out")
            return super().step(action)

    with pytest.raises(maskwright.EnvironmentFault, match="licence") as raised:
        train(Breaks, callbacks=AfterUpdate(4, broken.append))
    assert raised.value.policy.act(1, mask_of(1)) == 1


def test_it_runs_inside_a_hydra_app(workdir):
    (workdir / "own.yaml").write_text("answer: 42")
    with initialize_config_dir(str(workdir), version_base="1.3"):
        assert maskwright.check(Match, config=SMALL).passed
        assert compose("own").answer == 42


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"config": {"ppo.learning_rate": 1e-3}}, "Did you mean lr"),
        ({"config": {"ppo.total_steps": 5}}, "given twice"),
        ({"config": {"env.kwargs.thing": object()}}, "lambda"),
        ({"callbacks": [AfterUpdate]}, "the class AfterUpdate"),
        ({"auxiliary_losses": [ReturnHead]}, r"write ReturnHead\(\)"),
        ({"env": lambda: Match(), "config": {"trainer.devices": 2}}, "each rank"),
    ],
)
def test_a_bad_argument_is_refused_before_any_work(options, message, capsys):
    with pytest.raises(maskwright.InputError, match=message):
        train(**options)
    assert "passed" not in capsys.readouterr().out
