"""Duplicates that begin in the middle of an episode: `ppo.group_rule=branch`.

Each seed is played once to its end. Then `group_size - 1` of its decisions are taken back, one at a time, and played
again with another action. Such a branch has the same hidden state and the same chance to come as the main play, so
most luck cancels in the difference of their returns. It is TRPO's "vine" (Schulman et al. 2015), cut short by a critic.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from pipeline.actions.observations import TimeStep
from pipeline.actions.picks import NO_PICK, POINT, TYPE
from pipeline.envs.contract import BatchEnv, StepResult, Unsupported
from pipeline.envs.protocols import Snapshots, required
from pipeline.errors import InputError
from pipeline.evaluation.players import no_picks
from pipeline.learn.groups import GroupCollector, Step
from pipeline.learn.rollout import RolloutStats, Samples, chunks
from pipeline.learn.settings import PPOSettings
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import RNNState
from pipeline.settings import require

HORIZON = 2
"""A branch ends at its seat's decision this many after the one taken back. The critic values it from there."""
LEAST_DOUBT = 1e-4
"""A decision is never taken back if its other actions together were less likely than this."""


@dataclass(frozen=True)
class Decisions:
    """N decisions in order of time, each with what led to its seat's next one. Arrays are [N].

    earned     the seat's discounted rewards in between
    discount   what applies to the next decision. It is 0 where there is none
    following  the index of the next decision
    """

    rows: np.ndarray
    seats: np.ndarray
    values: np.ndarray
    earned: np.ndarray
    discount: np.ndarray
    following: np.ndarray

    @classmethod
    def of(cls, steps: list[Step], values: np.ndarray) -> Self:
        """Link the decisions of these steps, whose critic's `values` are given."""
        shape = steps[0].rewards.shape
        earned = np.zeros(shape)
        discount = np.zeros(shape)
        following = np.zeros(shape, np.int64)
        links = []
        stop = len(values)
        for step in reversed(steps):
            earned = step.rewards + step.discount[:, None] * earned
            discount *= step.discount[:, None]
            deciding = (step.rows, step.seats)
            links.append((*deciding, earned[deciding], discount[deciding], following[deciding]))
            earned[deciding] = 0
            discount[deciding] = 1
            following[deciding] = np.arange(stop - len(step.rows), stop)
            stop -= len(step.rows)
        rows, seats, *others = (np.concatenate(column) for column in zip(*reversed(links), strict=True))
        return cls(rows, seats, values, *others)

    def lambda_returns(self, gae_lambda: float, horizon: int | None = None) -> np.ndarray:
        """[N]: each decision's lambda-return. With a `horizon`, the critic's value stands for all beyond it."""
        next_values = self.values[self.following]
        returns = self.values
        for _ in range(horizon or np.bincount(self.rows).max()):
            later = (1 - gae_lambda) * next_values + gae_lambda * returns[self.following]
            returns = self.earned + self.discount * later
        return returns


class Branches(NamedTuple):
    """M decisions to take back. Arrays are [M].

    decision  its place among the round's
    action    what the branch plays instead
    log_prob  that action's, under the policy
    weight    what makes the weighted differences of returns an unbiased policy gradient
    """

    decision: np.ndarray
    action: np.ndarray
    log_prob: np.ndarray
    weight: np.ndarray


def rank_within(rows: np.ndarray, priority: np.ndarray) -> np.ndarray:
    """int [N]: each entry's place among those of its row, from 0 for the highest `priority`."""
    order = np.lexsort((-priority, rows))
    rank = np.empty(len(rows), np.int64)
    rank[order] = np.arange(len(rows)) - np.searchsorted(rows[order], rows[order])
    return rank


def priority_sample(
    rows: np.ndarray, sizes: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` entries of each row, the larger `sizes` more often. Returns their indices and weights.

    An entry's weight, which is 0 when it is left out, has its size as its mean (Duffield, Lund and Thorup 2007).
    """
    priority = sizes / (1 - rng.random(len(sizes)))
    rank = rank_within(rows, priority)
    threshold = np.zeros(rows.max() + 1)
    threshold[rows[rank == count]] = priority[rank == count]
    chosen = np.flatnonzero((rank < count) & (sizes > 0))
    return chosen, np.maximum(sizes[chosen], threshold[rows[chosen]])


def other_actions(probs: np.ndarray, taken: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `probs`, [M, T], draw an action other than the one `taken`. Returns those, and the pairs' shares.

    The policy gradient is the sum over pairs of p(a) p(b) (Q(a) - Q(b)) (grad log p(a) - grad log p(b)).
    A pair comes up with a taken and b drawn, or the other way round. Its share is the part that this way stands for.
    """
    every = np.arange(len(probs))
    others = probs.astype(np.float64)
    others[every, taken] = 0
    totals = others.cumsum(1)
    doubt = totals[:, -1]
    drawn = (totals > (doubt * rng.random(len(probs)))[:, None]).argmax(1)
    doubt_of_drawn = 1 - others[every, drawn]
    return drawn, doubt_of_drawn / (doubt + doubt_of_drawn)


def _require_snapshots(env: BatchEnv) -> None:
    """Take one: a wrapped environment has the method even where the game inside cannot serve it."""
    env.reset(np.array([0]), np.array([0]))
    try:
        required(env, Snapshots).snapshot(0)
    except Unsupported as lack:
        raise InputError(f"ppo.group_rule=branch needs snapshots, but {lack}. Use group_rule=mean") from lack


class BranchCollector(GroupCollector):
    """Plays rounds of whole episodes, each on a seed of its own, and then branches from some of their decisions.

    A branch gives two samples of one state, whose advantages are opposite: the action taken, and the other one.
    The remaining decisions have no advantage. They still fit the critic, and count in the entropy and the anchor.
    """

    def __init__(self, env: BatchEnv, decoder: Decoder, settings: PPOSettings, *others: Any) -> None:
        network = decoder.network
        require(
            not (network.has_points or network.actions.per_segment),
            "ppo.group_rule=branch needs a Discrete action. Use group_rule=mean",
        )
        _require_snapshots(env)
        super().__init__(env, decoder, settings, *others)
        self._snapshots: list[Any] | None = None  # during the main play: the state before each decision
        self._memories: list[Tensor] = []  # and a recurrent policy's hidden states after each
        self._unfinished = np.zeros(env.size, bool)  # the rows whose episodes a branch has left under way

    @cached_property
    def groups(self) -> np.ndarray:
        """A row plays its own branches, so it is a group by itself."""
        return np.arange(self.env.size)

    @property
    def _hidden_states(self) -> list[Tensor]:
        """Those of a recurrent learner and of its past selves, each [B, S, H]."""
        return [states for states in (self.actor.state, self.league.pool.memory) if states is not None]

    def _collect_round(self, stats: RolloutStats) -> tuple[list[tuple[Samples, np.ndarray]], int]:
        self._unfinished[:] = False
        self._memories = []
        snapshots = self._snapshots = []
        steps, _, played = self._play_round(stats)
        self._snapshots = None
        decided = [step.decided for step in steps if step.decided]
        if not decided:
            return [], played
        samples = Samples.concat([samples for samples, _ in decided])
        values = self._values(samples, torch.cat([context for _, context in decided]))
        main = Decisions.of(steps, values.cpu().numpy())
        returns = self._tensor(main.lambda_returns(self.settings.gae_lambda))
        samples = replace(samples, values=values, returns=returns, weight=torch.ones_like(values))

        branches = self._choose_branches(samples, main.rows)
        other_returns, replayed = self._play_branches(branches, main, snapshots)
        differences = main.lambda_returns(self.settings.gae_lambda, HORIZON)[branches.decision] - other_returns
        samples = self._with_pairs(samples, branches, branches.weight * differences)
        lone = self.env.size * self.seats + np.arange(len(differences))  # no decision follows a branch's own sample
        return [(samples, np.concatenate([main.rows * self.seats + main.seats, lone]))], played + replayed

    def _act(self, timestep: TimeStep, rows: np.ndarray, picks: np.ndarray) -> tuple[Samples, Tensor]:
        decided = super()._act(timestep, rows, picks)
        if self._snapshots is not None:
            self._snapshots += map(required(self.env, Snapshots).snapshot, rows.tolist())
            if self._hidden_states:
                self._memories += torch.stack([states[rows] for states in self._hidden_states], 1).unbind()
        return decided

    def _choose_branches(self, samples: Samples, rows: np.ndarray) -> Branches:
        """A decision is the likelier to be taken back, the likelier the policy was to act otherwise."""
        doubt = -np.expm1(samples.log_prob.cpu().numpy().astype(np.float64))
        index, weight = priority_sample(rows, doubt * (doubt > LEAST_DOUBT), self.settings.group_size - 1, self.rng)
        probs = np.zeros((len(index), samples.actions.inputs.legal_types.shape[1]), np.float32)
        for part in chunks(len(index)):
            probs[part] = self._probs(samples.take(torch.as_tensor(index[part], device=self.network.device)))
        drawn, share = other_actions(probs, samples.actions.first[:, 0].cpu().numpy()[index], self.rng)
        return Branches(index, drawn, np.log(probs[np.arange(len(index)), drawn]), weight * share)

    def _probs(self, samples: Samples) -> np.ndarray:
        """[n, T]: the policy's probabilities at these decisions."""
        inputs = samples.actions.inputs
        encoded = self.network(inputs, None if samples.state is None else RNNState(samples.state))
        return self.actor.decoder.segments(inputs).probs(encoded, inputs).cpu().numpy()

    def _play_branches(self, branches: Branches, main: Decisions, snapshots: list[Any]) -> tuple[np.ndarray, int]:
        """Returns each branch's lambda-return, and the environment steps. A row plays one branch in each wave."""
        rows = main.rows[branches.decision]
        waves = rank_within(rows, branches.decision)  # late decisions first: branches of like length go together
        restore = required(self.env, Snapshots).restore
        returns = np.zeros(len(rows))
        played = 0
        for wave in np.unique(waves):
            members = np.flatnonzero(waves == wave)
            index = branches.decision[members]
            for row, decision in zip(rows[members].tolist(), index.tolist(), strict=True):
                restore(row, snapshots[decision])
                for owner, states in enumerate(self._hidden_states):
                    states[row] = self._memories[decision][owner]
            returns[members], steps = self._play_wave(rows[members], main.seats[index], branches.action[members])
            played += steps
        return returns, played

    def _play_wave(self, rows: np.ndarray, seats: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, int]:
        """`seats` play `actions` in the restored `rows`, and play goes on up to the horizon."""
        steps = [self._play_given(rows, seats, actions)]
        values = [np.zeros(len(rows))]  # no return reads the value of the state that it starts from
        decisions_left = np.zeros((self.env.size, self.seats), np.int64)
        decisions_left[rows, seats] = HORIZON
        played = len(rows)
        while len(live := np.flatnonzero(self._unfinished & (decisions_left > 0).any(1))):
            step = self._play_step(live, RolloutStats())
            if step.decided:
                values.append(self._values(*step.decided).cpu().numpy())
            steps.append(step._replace(decided=None))
            decisions_left[step.rows, step.seats] -= 1
            played += len(live)
        decisions = Decisions.of(steps, np.concatenate(values))
        return decisions.lambda_returns(self.settings.gae_lambda, HORIZON)[: len(rows)], played

    def _play_given(self, rows: np.ndarray, seats: np.ndarray, actions: np.ndarray) -> Step:
        picks = no_picks(self.env.size, self.env)
        self._move_others(rows[:0], picks)
        picks[rows, 0, POINT] = 0
        picks[rows, 0, TYPE] = actions
        self._unfinished[rows] = True
        result = self._step_env(picks)
        discount = self.settings.gamma**result.duration
        return Step(rows, seats, None, result.rewards.copy(), discount, np.zeros_like(result.rewards), result.done)

    def _move_others(self, live: np.ndarray, picks: np.ndarray) -> tuple[TimeStep, np.ndarray]:
        """A batch steps every row under way. Those past their horizon play their first legal action, which is cheap."""
        timestep, learners = super()._move_others(live, picks)
        idle = np.flatnonzero(self._unfinished & (picks[:, 0, POINT] == NO_PICK))
        picks[idle, 0, POINT] = 0
        picks[idle, 0, TYPE] = timestep.action_mask.legal[idle, 0].argmax(1)
        return timestep, learners

    def _step_env(self, picks: np.ndarray) -> StepResult:
        result = super()._step_env(picks)
        self._unfinished &= ~result.done
        return result

    def _with_pairs(self, samples: Samples, branches: Branches, advantages: np.ndarray) -> Samples:
        """Give the actions taken these `advantages`, and add the branches' own actions with the opposite ones."""
        index = torch.as_tensor(branches.decision, device=self.network.device)
        gains = self._tensor(advantages)
        samples = replace(samples, advantages=torch.zeros_like(samples.values).index_put((index,), gains))
        others = samples.take(index)
        actions = replace(others.actions, first=torch.as_tensor(branches.action[:, None], device=index.device))
        others = replace(others, actions=actions, log_prob=self._tensor(branches.log_prob), advantages=-gains)
        return Samples.concat([samples, others])
