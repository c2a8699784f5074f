"""Small random states and action masks, and networks whose logits are far from uniform."""

import numpy as np
import torch

from pipeline.actions.constraints import ActionMask
from pipeline.actions.layout import ActionLayout, ActionSpec, Segment
from pipeline.actions.observations import Field, Observation, ObservationSpec
from pipeline.actions.picks import pack
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import Network
from pipeline.policy.settings import Decoding, MultiActionSettings, PolicySettings

SEEN = ObservationSpec((Field("x", (4,)),), point_features=("a", "b"))
SMALL = PolicySettings(hidden=16, point_hidden=8, key_size=4, critic_hidden=8)


def layout(types):
    return ActionLayout(tuple(Segment(f"t{index}") for index in range(types)))


def shake(network, scale=0.25):
    generator = torch.Generator().manual_seed(1)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += scale * torch.randn(parameter.shape, generator=generator)
    return network


def make_decoder(types=2, most=5, *, seen=SEEN, actions=None, policy=SMALL, **settings):
    actions = actions or ActionSpec(layout(types), min_picks=0, max_picks=most)
    network = shake(Network.seeded(seen, actions, policy, seed=0))
    return Decoder(network, Decoding.of(MultiActionSettings(**settings), actions))


def random_state(batch, points, types=2, *, seed=0, constraints=("budget", "conflicts", "requires"), density=0.75):
    rng = np.random.default_rng(seed)
    observation = Observation(
        rng.normal(size=(batch, 4)).astype(np.float32), rng.normal(size=(batch, points, 2)).astype(np.float32)
    )
    parts = {"legal": rng.random((batch, points, types)) < density}
    parts["priority"] = rng.integers(4, size=(batch, points)).astype(np.float32)
    if "budget" in constraints:
        parts |= {"cost": rng.integers(1, 4, (batch, points, types)) * 1.0, "budget": rng.integers(3, 12, batch) * 1.0}
    if "conflicts" in constraints:
        parts["conflicts"] = rng.integers(-1, points, (batch, points, 1))
    if "requires" in constraints:
        parts["requires"] = np.tile([-1] * (types - 1) + [0], (batch, 1))
    return observation.map(torch.from_numpy), ActionMask(**parts).map(torch.from_numpy)


def repeat(record, count):
    return record.take(torch.zeros(count, dtype=torch.int64))


def rescore(decoder, actions):
    return decoder.evaluate_actions(actions, decoder.network(actions.inputs))


def log_probs_of(decoder, observation, action_mask, decisions):
    """Of each of several decisions, in the one state that `observation` and `action_mask` hold."""
    count = len(decisions)
    followed = decoder.follow(repeat(observation, count), repeat(action_mask, count), torch.from_numpy(pack(decisions)))
    assert not followed.pruned.any()
    assert not followed.barred.any()
    return rescore(decoder, followed.actions).log_prob.detach()


def legal_next(action_mask, picks, dup_policy):
    """The rules in plain Python, for row 0."""
    spent = 0 if action_mask.cost is None else sum(float(action_mask.cost[0, point, kind]) for point, kind in picks)
    found = []
    for point, kind in np.argwhere(action_mask.legal[0].numpy()).tolist():
        needs = -1 if action_mask.requires is None else int(action_mask.requires[0, kind])
        barred = [
            dup_policy != "no_repeat_type" and point in [earlier for earlier, _ in picks],
            dup_policy != "no_repeat_point" and kind in [earlier for _, earlier in picks],
            action_mask.cost is not None and spent + action_mask.cost[0, point, kind] > action_mask.budget[0],
            action_mask.conflicts is not None
            and any(point in action_mask.conflicts[0, earlier] for earlier, _ in picks),
            needs >= 0 and needs not in [earlier for _, earlier in picks],
        ]
        if not any(barred):
            found.append((point, kind))
    return found


def every_decision(action_mask, dup_policy, least, most, picks=()):
    following = legal_next(action_mask, picks, dup_policy) if len(picks) < most else []
    if len(picks) >= least or not following:
        yield picks
    for pick in following:
        yield from every_decision(action_mask, dup_policy, least, most, (*picks, pick))
