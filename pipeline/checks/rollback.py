"""Rollback equivalence: turning multi-action off leaves plain masked PPO, and nothing else."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import fields, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import torch

from pipeline.actions.constraints import PickRules, Refine, random_picks
from pipeline.actions.observations import TimeStep
from pipeline.checks.pick_order import compare_legacy_ids, compare_one_by_one, play_together
from pipeline.checks.plain_ppo import PlainPPO, TrainingTrace
from pipeline.checks.verdicts import Findings, Verdict
from pipeline.envs.contract import SEED_LIMIT, BatchEnv, Environment, StepResult, Unsupported
from pipeline.envs.protocols import refiner
from pipeline.errors import EnvironmentFault
from pipeline.learn.collectors import MultiAgentCollector
from pipeline.learn.ppo import PPO, OptimizerStep
from pipeline.learn.rollout import Rollout
from pipeline.learn.settings import HindsightSettings, Opponents, PPOSettings, TrainerSettings
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import Network
from pipeline.policy.settings import Curriculum, Decoding, EntropyWeights, MultiActionSettings, PolicySettings

SEED = 0
POLICY = PolicySettings(hidden=16, point_hidden=8, key_size=4, critic_hidden=16, item_table="none")
TRAINING = PPOSettings(
    total_steps=3 * 4 * 32,
    num_envs=4,
    num_steps=32,
    update_epochs=2,
    minibatch_size=64,
    lr=1e-3,
    critic_lr=None,
    anneal_lr=False,
    gamma=0.97,
    gae_lambda=0.9,
    clip_coef=0.02,
    ent_coef=0.05,
    vf_coef=0.5,
    max_grad_norm=0.5,
    target_kl=None,
    normalise_returns=False,
    opponents=Opponents(latest=1, past=0, expert=0, random=0),
    hindsight=HindsightSettings(enabled=False),
)
CROWDED_ENVS = 2
"""In place of `TRAINING.num_envs`, where many seats make the rollouts longer."""
OFF = MultiActionSettings(enabled=False)
"""Multi-action turned off."""
NEUTRAL = MultiActionSettings(max_actions_per_step=1, mode="flat", candidate_topP=None)
"""Multi-action turned on, with settings under which it should change nothing."""
ALTERED = MultiActionSettings(
    enabled=False,
    max_actions_per_step=2,
    min_actions_per_step=1,
    mode="flat",
    candidate_topP=1,
    dup_policy="both",
    stop_bias=1.5,
    penalty_k=0.7,
    sampler="gumbel",
    pick_summary=False,
    curriculum=Curriculum(enabled=True, start=1, until=0.9),
    entropy_weights=EntropyWeights(stop=0.1, point=2.0, type=3.0),
)
"""Multi-action turned off, with every other key changed."""
TOLERANCE = {"picks": 0.0, "rewards": 0.0, "log_probs": 1e-3, "losses": 1e-3, "weights": 1e-3}


class Mismatch(Exception):
    """Two runs that must agree do not."""


def check_rollback(
    environment: Environment, *, deterministic: bool = True, instances: int = TRAINING.num_envs
) -> Findings:
    """Check that `multi_action.enabled=false` leaves plain masked PPO, and that picks may be applied one by one.

    It uses its own small settings, whatever the run's are.

    `deterministic` is validation's waiver, and `instances` the most that may be open at once.
    """
    with ExitStack() as stack:
        trials = _Trials(environment, stack, deterministic, _training(environment, instances))
        checks: dict[str, Callable[[], str]] = {
            "off_is_plain_ppo": trials.off_is_plain_ppo,
            "off_ignores_settings": trials.off_ignores_settings,
            "one_pick_is_off": trials.one_pick_is_off,
            "picks_one_by_one": trials.picks_one_by_one,
        }
        return Findings(tuple(_verdict(name, check) for name, check in checks.items()))


def _training(environment: Environment, instances: int) -> PPOSettings:
    """`TRAINING`, with rollouts in which some seat comes round again however many there are."""
    steps = max(TRAINING.num_steps, len(environment.spec.seats) + TRAINING.num_steps // 2)
    wanted = TRAINING.num_envs if steps == TRAINING.num_steps else CROWDED_ENVS
    size = environment.most_rows(min(wanted, instances))
    return replace(
        TRAINING,
        total_steps=TRAINING.updates * size * steps,
        num_envs=size,
        num_steps=steps,
        minibatch_size=min(TRAINING.minibatch_size, size * steps),
    )


def _verdict(name: str, check: Callable[[], str]) -> Verdict:
    try:
        return Verdict(name, "passed", check())
    except Unsupported as reason:
        return Verdict(name, "skipped", str(reason))
    except Mismatch as fault:
        return Verdict(name, "failed", str(fault))
    except EnvironmentFault as fault:
        return Verdict(name, "failed", f"the environment failed before anything was compared: {fault}")


class _Trials:
    """The rollback checks. Each returns the detail of its pass, or raises `Mismatch` or `Unsupported`."""

    def __init__(self, environment: Environment, stack: ExitStack, deterministic: bool, training: PPOSettings) -> None:
        self.environment = environment
        self.spec = environment.spec
        self.deterministic = deterministic
        self.training = training
        self._stack = stack

    @cached_property
    def env(self) -> BatchEnv:
        """The batch that the checks of training share."""
        return self._stack.enter_context(self.environment.make(self.training.num_envs))

    def off_is_plain_ppo(self) -> str:
        """Our training with multi-action off equals that of `PlainPPO`."""
        ours = self._trained_off
        _compare(ours, PlainPPO(self.env, self._network(), self.training, SEED).train(), "plain PPO", exact=False)
        return f"{TRAINING.updates} updates match a separate single-action PPO in actions, rewards, losses and weights"

    def off_ignores_settings(self) -> str:
        """With multi-action off, its other settings have no effect."""
        _compare(self._trained_off, self._train(ALTERED), "a run with other multi_action settings", exact=True)
        return f"changing the other {len(fields(ALTERED)) - 1} multi_action keys changes nothing, bit for bit"

    def one_pick_is_off(self) -> str:
        """Multi-action with a cap of one pick gives the probabilities that it gives when off."""
        self._require_single_action()
        network = self._network()
        rng = np.random.default_rng(SEED)
        rows = np.arange(self.env.size)
        with torch.no_grad():
            for parameter in network.parameters():  # a new policy is uniform, which would hide differences
                parameter.add_(torch.from_numpy(rng.normal(0, 0.2, tuple(parameter.shape))))
        decoders = [Decoder(network, Decoding.of(settings, self.spec.actions)) for settings in (OFF, NEUTRAL)]
        fresh = rows
        for step in range(TRAINING.num_steps):
            self.env.reset(fresh, rng.integers(SEED_LIMIT, size=len(fresh)))
            timestep = self.env.observe()
            refine = refiner(self.env, rows)
            off, on = (_first_distribution(decoder, timestep.map(torch.as_tensor), refine) for decoder in decoders)
            if off.shape != on.shape or not torch.allclose(off, on, atol=1e-6):
                raise Mismatch(f"a cap of 1 in flat mode and enabled=false give other probabilities at step {step}")
            picks = random_picks(timestep.action_mask, PickRules.of(self.spec.actions), rng, refine)
            fresh = rows[self.env.step(picks).done]
        return f"a cap of 1 in flat mode gives the probabilities of enabled=false in {len(rows) * (step + 1)} states"

    def picks_one_by_one(self) -> str:
        """A step of several picks equals the same picks applied singly, and given as legacy ids."""
        if self.spec.actions.max_picks == 1 or self.spec.actions.per_segment:
            raise Unsupported("the environment takes one action a step")
        self._require_repeatable()
        self._stack.close()  # the last check opens instances of its own, one at a time
        with self.environment.make(1) as env:
            steps = play_together(env, SEED)
            if fault := compare_one_by_one(env, steps):
                raise Mismatch(fault)
        several = sum(len(step.decision) > 1 for step in steps)
        if not several:
            raise Unsupported(f"no step allowed two picks in {len(steps)} steps")
        equal = f"{several} steps of several picks equal the same picks one by one"
        try:
            if fault := compare_legacy_ids(self.environment, steps):
                raise Mismatch(fault)
        except Unsupported as reason:
            return f"{equal}. Legacy ids are skipped: {reason}"
        return f"{equal}, and as legacy ids given to the environment's Gymnasium view"

    @cached_property
    def _trained_off(self) -> TrainingTrace:
        self._require_single_action()
        self._require_repeatable()
        return self._train(OFF)

    def _train(self, settings: MultiActionSettings) -> TrainingTrace:
        from pipeline.learn.training import TrainingRun  # Lightning takes seconds to import, and a skip needs none

        network = self._network()
        trace = TrainingTrace()
        decoder = Decoder(network, Decoding.of(settings, self.spec.actions))
        ppo = _TracedPPO(cast(BatchEnv, _TracedEnv(self.env, trace)), decoder, self.training, SEED)
        ppo.trace = trace
        TrainingRun(ppo, TrainerSettings(accelerator="cpu", precision="32-true")).fit()
        trace.weights = [parameter.detach().numpy() for parameter in network.parameters()]
        return trace

    def _network(self) -> Network:
        return Network.seeded(self.spec.observations, self.spec.actions, POLICY, SEED)

    def _require_single_action(self) -> None:
        if self.spec.actions.min_picks > 1 or self.spec.actions.per_segment:
            raise Unsupported("every step takes several picks, so multi-action cannot be turned off")

    def _require_repeatable(self) -> None:
        if not self.deterministic:
            raise Unsupported("checks.deterministic is false, so two runs cannot be compared")


class _TracedPPO(PPO):
    """PPO whose log-probabilities and losses are written to a trace.

    Like the plain PPO that it is compared with, it drops the decisions that are still open when a rollout ends.
    """

    trace: TrainingTrace

    def start(self) -> Self:
        super().start()
        if isinstance(self.collector, MultiAgentCollector):
            self.collector.carries_over = False
        return self

    def learn(self, rollout: Rollout, optimizer: torch.optim.Optimizer, step: OptimizerStep) -> dict[str, float]:
        def traced_step(loss: torch.Tensor) -> None:
            self.trace.losses.append(loss.detach().numpy())
            step(loss)

        self.trace.log_probs.append(rollout.samples.log_prob.numpy())
        return super().learn(rollout, optimizer, traced_step)


class _TracedEnv:
    """An environment whose picks and rewards are written to a trace."""

    def __init__(self, env: BatchEnv, trace: TrainingTrace) -> None:
        self._env = env
        self._trace = trace

    def __getattr__(self, name: str) -> Any:
        return getattr(self._env, name)

    def step(self, picks: np.ndarray) -> StepResult:
        step_result = self._env.step(picks)
        self._trace.picks.append(picks[:, 0].copy())
        self._trace.rewards.append(step_result.rewards.copy())
        return step_result


def _first_distribution(decoder: Decoder, timestep: TimeStep, refine: Refine | None) -> torch.Tensor:
    with torch.no_grad():
        actions = decoder.decide(timestep.observation, timestep.action_mask, None, refine=refine).actions
        return decoder.evaluate_actions(actions, decoder.network(actions.inputs)).distributions.first.exp()


def _compare(ours: TrainingTrace, theirs: TrainingTrace, other: str, *, exact: bool) -> None:
    for name, tolerance in TOLERANCE.items():
        limit = 0.0 if exact else tolerance
        for position, (mine, its) in enumerate(zip(getattr(ours, name), getattr(theirs, name), strict=True)):
            if mine.shape != its.shape or not np.allclose(mine, its, rtol=limit, atol=limit):
                raise Mismatch(
                    f"with multi_action.enabled=false, {name.replace('_', '-')} differ from those of {other}, "
                    f"first at entry {position}. If a seed does not decide an episode, set checks.deterministic=false"
                )
