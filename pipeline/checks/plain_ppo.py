"""Single-action masked PPO, written plainly and apart from the decoder, the rollout, GAE and the losses.

It borrows the network's layers and draws the same random numbers as the trainer, so the two can be compared.
"""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from pipeline.actions.constraints import first_mask
from pipeline.actions.observations import Observation, TimeStep
from pipeline.actions.picks import NO_PICK
from pipeline.envs.contract import BatchEnv, Unsupported
from pipeline.envs.protocols import FinalViews, refiner, required, set_progress
from pipeline.evaluation.seeds import Stream, stream, training_seeds
from pipeline.learn.settings import PPOSettings
from pipeline.policy.inputs import PolicyInput
from pipeline.policy.network import Network
from pipeline.records import concat_padded

NO_OP = 0
"""Action 0 does nothing, and action 1 + point * types + type is a pair."""


@dataclass
class TrainingTrace:
    """What a training run did: each step's picks and rewards, and each update's log-probabilities and losses."""

    picks: list[np.ndarray] = field(default_factory=list)
    rewards: list[np.ndarray] = field(default_factory=list)
    log_probs: list[np.ndarray] = field(default_factory=list)
    losses: list[np.ndarray] = field(default_factory=list)
    weights: list[np.ndarray] = field(default_factory=list)


@dataclass
class Transition:
    """One seat's decision. `reward` and `discount` grow until `after`, its next decision or a final value."""

    observation: Observation
    seen: Tensor
    mask: Tensor
    action: int
    log_prob: float
    value: float
    reward: float = 0.0
    discount: float = 1.0
    after: "Transition | float | None" = None
    advantage: float = 0.0


class PlainPPO:
    """The reference that the rollback check holds our PPO to. It favours plain loops over speed."""

    def __init__(self, env: BatchEnv, network: Network, settings: PPOSettings, seed: int) -> None:
        self.env = env
        self.network = network
        self.settings = settings
        self.trace = TrainingTrace()
        self.episodes = stream(seed, Stream.EPISODES)
        self.shuffle = stream(seed, Stream.MINIBATCHES)
        self.generator = torch.Generator().manual_seed(int(stream(seed, Stream.SAMPLING).integers(2**62)))
        self.optimizer = torch.optim.Adam(network.parameters(), settings.lr, eps=1e-5)
        self.rows = np.arange(env.size)

    def train(self) -> TrainingTrace:
        """Run every update, and return what happened."""
        set_progress(self.env, 0.0)
        self.env.reset(self.rows, training_seeds(self.episodes, self.env.size))
        for update in range(self.settings.updates):
            set_progress(self.env, update / self.settings.updates)
            with torch.no_grad():
                batch = self.collect()
            self.learn(batch)
        self.trace.weights = [parameter.detach().numpy() for parameter in self.network.parameters()]
        return self.trace

    def inputs(self, timestep: TimeStep, rows: np.ndarray) -> tuple[Observation, Tensor, Tensor]:
        """The observation, the pairs that the network is shown, and the mask over all actions."""
        actions = self.env.spec.actions
        action_mask = timestep.action_mask.continued()  # a truncated state is valued as if the episode went on
        seen = (
            action_mask.legal
            if action_mask.budget is None
            else action_mask.legal & (action_mask.cost <= action_mask.budget[:, None, None])
        )
        pairs = torch.tensor(first_mask(action_mask, actions, refiner(self.env, rows))).flatten(1)
        may_rest = ~pairs.any(1, keepdim=True) | (actions.min_picks == 0)
        return timestep.observation.map(torch.tensor), torch.tensor(seen), torch.cat([may_rest, pairs], 1)

    def forward(self, observation: Observation, seen: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Log-probabilities over all actions, with every point in its own place, and values."""
        network = self.network
        batch, points, types = seen.shape
        legal = seen.any(2)
        present = legal if observation.present is None else legal | observation.present
        inputs = PolicyInput(observation, torch.arange(points).expand(batch, -1), present, legal, mask[:, 1:])
        encoded = network(inputs)
        if encoded.points is None:
            assert encoded.logits is not None
            logits = torch.cat([torch.zeros(batch, 1), encoded.logits], 1)
        else:
            head = network.pick_head
            size = network.settings.key_size
            nothing_picked = head.summary(torch.cat([torch.zeros(size), torch.ones(1)])) + head.position.weight[0]
            out = head.out((head.context_proj(encoded.context) + nothing_picked).relu())
            queries = out[:, 1 + size :].view(batch, types, size)
            pairs = encoded.points.pair_logits + encoded.points.keys @ queries.transpose(1, 2)
            logits = torch.cat([out[:, :1], pairs.flatten(1)], 1)
        return logits.masked_fill(~mask, -torch.inf).log_softmax(1), network.critic(inputs, encoded.context)

    def collect(self) -> list[Transition]:
        """Collect one rollout, and compute its advantages by GAE."""
        env = self.env
        settings = self.settings
        batch: list[Transition] = []
        waiting: list[dict[int, Transition]] = [{} for _ in self.rows]
        for step in range(settings.num_steps):
            timestep = env.observe()
            observation, seen, mask = self.inputs(timestep, self.rows)
            log_probs, values = self.forward(observation, seen, mask)
            uniform = torch.rand(env.size, generator=self.generator)
            picks = np.full((env.size, 1, 2), NO_PICK)
            for row, seat in enumerate(timestep.seat.tolist()):
                totals = log_probs[row].exp().double().cumsum(0)
                action = int((totals <= uniform[row] * totals[-1]).sum())
                if action != NO_OP:
                    picks[row, 0] = divmod(action - 1, seen.shape[2])
                log_prob = float(log_probs[row, action])
                value = float(values[row])
                batch.append(Transition(observation.take([row]), seen[[row]], mask[[row]], action, log_prob, value))
                if seat in waiting[row]:
                    waiting[row][seat].after = batch[-1]
                waiting[row][seat] = batch[-1]
            self.advance(picks, waiting, last=step == settings.num_steps - 1)
        for transition in reversed(batch):
            after = transition.after
            if after is not None:
                ahead = after.value + settings.gae_lambda * after.advantage if isinstance(after, Transition) else after
                transition.advantage = transition.reward + transition.discount * ahead - transition.value
        return [transition for transition in batch if transition.after is not None]

    def advance(self, picks: np.ndarray, waiting: list[dict[int, Transition]], *, last: bool) -> None:
        """Step the environment, and credit the rewards to each seat's open transition in `waiting`."""
        step_result = self.env.step(picks)
        self.trace.picks.append(picks[:, 0])
        self.trace.rewards.append(step_result.rewards.copy())
        if last or step_result.truncated.any():
            timestep = self.env.observe()
            _, values = self.forward(*self.inputs(timestep, self.rows))
        final = self.final_values(self.rows[step_result.truncated & ~step_result.terminated])
        for row, transitions in enumerate(waiting):
            for seat, transition in transitions.items():
                transition.reward += transition.discount * step_result.rewards[row, seat]
                transition.discount *= self.settings.gamma ** float(step_result.duration[row])
                if step_result.terminated[row]:
                    transition.after = 0.0
                elif step_result.truncated[row] and final is not None:
                    transition.after = final.get((row, seat), 0.0)
                elif (last or step_result.truncated[row]) and seat == timestep.seat[row]:
                    transition.after = float(values[row])
            if step_result.done[row]:
                transitions.clear()
        if step_result.done.any():
            self.env.reset(self.rows[step_result.done], training_seeds(self.episodes, int(step_result.done.sum())))

    def final_values(self, truncated: np.ndarray) -> dict[tuple[int, int], float] | None:
        """By row and seat, the value of each seat that was still playing. None where only the next seat is shown."""
        seats = len(self.env.spec.seats)
        if seats == 1 or not len(truncated):
            return None
        final: dict = {}
        for seat in range(seats):
            try:
                present, timestep = required(self.env, FinalViews).final_views(truncated, seat)
            except Unsupported:
                return None
            if present.any():
                rows = truncated[present]
                _, values = self.forward(*self.inputs(timestep, rows))
                final |= {(row, seat): value for row, value in zip(rows.tolist(), values.tolist(), strict=True)}
        return final

    def learn(self, batch: list[Transition]) -> None:
        """Optimise the clipped objective on one rollout, for some epochs of minibatches."""
        settings = self.settings
        observation = Observation.concat([transition.observation for transition in batch])
        seen = concat_padded([transition.seen for transition in batch], 0)
        mask = concat_padded([transition.mask for transition in batch], 0)
        action, old, values, advantages = (
            torch.tensor(np.array([getattr(transition, name) for transition in batch]))
            for name in ("action", "log_prob", "value", "advantage")
        )
        returns = (advantages + values).float()
        std = float(advantages.std(correction=0))
        advantages = ((advantages - advantages.mean()) / (std + min(1e-8, 1e-4 * std) or 1.0)).float()
        self.trace.log_probs.append(old.numpy())
        self.network.critic.update_obs_stats(PolicyInput(observation, None, seen.any(2)))
        for _ in range(settings.update_epochs):
            cuts = settings.minibatch_size * np.arange(1, round(len(batch) / settings.minibatch_size))
            for index in np.split(self.shuffle.permutation(len(batch)), cuts):
                log_probs, predicted = self.forward(observation.take(index), seen[index], mask[index])
                ratio = (log_probs[range(len(index)), action[index]] - old[index].float()).exp()
                bounded = ratio.clamp(1 - settings.clip_coef, 1 + settings.clip_coef)
                surrogate = torch.max(-advantages[index] * ratio, -advantages[index] * bounded).mean()
                entropy = -(log_probs.exp() * log_probs.masked_fill(~mask[index], 0)).sum(1).mean()
                value_loss = ((predicted - returns[index]) ** 2).mean() / 2
                self.optimizer_step(surrogate - settings.ent_coef * entropy + settings.vf_coef * value_loss)
        self.network.update_obs_stats(PolicyInput(observation, None, seen.any(2)))

    def optimizer_step(self, loss: Tensor) -> None:
        """One optimiser step. The policy's and the critic's gradients are clipped apart."""
        self.trace.losses.append(loss.detach().numpy())
        self.optimizer.zero_grad()
        loss.backward()
        for critic in (False, True):
            group = [value for name, value in self.network.named_parameters() if name.startswith("critic.") == critic]
            torch.nn.utils.clip_grad_norm_(group, self.settings.max_grad_norm)
        self.optimizer.step()
