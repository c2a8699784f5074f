"""The GPU's rollout step without a GPU: counted on fake CUDA tensors, and replayed by a stand-in for CUDA graphs."""

from collections import Counter
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensor, FakeTensorMode
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from pipeline.actions.picks import NO_PICK
from pipeline.envs.external import GymEnvironment
from pipeline.envs.external.settings import GymSettings
from pipeline.games.city import City
from pipeline.games.mahjong import Mahjong, MahjongSettings
from pipeline.learn.ranks import ALONE
from pipeline.learn.rollout import Collector, RolloutStats
from pipeline.learn.settings import PPOSettings
from pipeline.policy.actor import Actor
from pipeline.policy.cpu import backend
from pipeline.policy.cuda import graphs, upload
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import Network
from pipeline.policy.settings import Decoding, MultiActionSettings, PolicySettings

CUDA = torch.device("cuda:0")
ENVIRONMENTS = {
    "city": City,
    "mahjong": lambda: Mahjong(MahjongSettings()),
    "tour": lambda: GymEnvironment(GymSettings(factory="examples.tour:Tour", workers=0)),
}


def decoder_for(spec):
    network = Network.seeded(spec.observations, spec.actions, PolicySettings(), 0)
    return Decoder(network, Decoding.of(MultiActionSettings(), spec.actions))


class Graph(TorchDispatchMode):
    """Like a CUDA graph, it repeats the captured operations on the same memory, and runs none of the Python."""

    def __init__(self):
        super().__init__()
        self.operations = []
        self.generators = []

    def register_generator_state(self, generator):
        self.generators.append(generator._cdata)

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        assert torch.Tag.data_dependent_output not in function.tags, f"{function} would wait inside a capture"
        if generator := (options or {}).get("generator"):
            assert generator._cdata in self.generators
        result = function(*arguments, **options or {})
        if not function.is_view:
            self.operations.append((function, arguments, options or {}, result))
        return result

    def replay(self):
        for function, arguments, options, result in self.operations:
            for kept, new in zip(tree_leaves(result), tree_leaves(function(*arguments, **options)), strict=True):
                if isinstance(kept, torch.Tensor):
                    kept.copy_(new)


@pytest.fixture
def no_streams(monkeypatch):
    monkeypatch.setattr(torch.cuda, "Stream", lambda _: SimpleNamespace(wait_stream=lambda _: None))
    monkeypatch.setattr(torch.cuda, "current_stream", lambda _: None)
    monkeypatch.setattr(torch.cuda, "stream", lambda _: nullcontext())


@pytest.mark.parametrize("name", ENVIRONMENTS)
def test_a_replayed_decision_is_the_eager_one_for_new_states_fewer_rows_and_new_weights(name, no_streams, monkeypatch):
    empty = torch.empty
    monkeypatch.setattr(torch, "empty", lambda *size, pin_memory=False, **options: empty(*size, **options))
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Graph)
    monkeypatch.setattr(torch.cuda, "graph", lambda graph, **_: graph)
    env = ENVIRONMENTS[name]().make(8)
    env.reset(np.arange(8), np.arange(8))
    decoder = decoder_for(env.spec)
    captured = graphs.DecisionGraphs(decoder)
    generator = torch.Generator().manual_seed(0)
    kept = []
    with torch.no_grad(), backend.disabled(*backend.Shortcut):
        for step in range(graphs.EAGER_CALLS + 4):
            timestep = env.observe().take(np.arange(8 - step % 4))
            state = generator.get_state()
            decision = captured.decide(timestep, generator)
            assert (decision is None) == (step < graphs.EAGER_CALLS)
            if step > graphs.EAGER_CALLS:  # the capture itself draws random numbers
                layout = upload.layout_of(timestep, 8)
                padded = upload.unpack(upload.pack(timestep, layout), layout, timestep)
                eager = decoder.decide(padded.observation, padded.action_mask, generator.set_state(state))
                kept.append((decision, eager, len(timestep.seat)))
            env.step(Actor(decoder, 8, 4, name).decide(env.observe(), np.arange(8), generator)[0])
            for weight in decoder.network.parameters():
                weight.mul_(1.1)
    for decision, eager, rows in kept:
        assert torch.equal(decision.picks, eager.picks[:rows])
        assert torch.equal(decision.log_prob, eager.log_prob[:rows])
        for (_, replayed), (_, wanted) in zip(decision.actions.arrays(), eager.actions.arrays(), strict=True):
            assert torch.equal(replayed, wanted[:rows])
    assert not torch.equal(kept[0][0].log_prob[:5], kept[1][0].log_prob[:5])


def test_an_upload_holds_every_array_and_pads_with_illegal_rows(monkeypatch):
    empty = torch.empty
    monkeypatch.setattr(torch, "empty", lambda size, dtype, pin_memory: empty(size, dtype=dtype).fill_(255))
    env = City().make(3)
    env.reset(np.arange(3), np.arange(3))
    timestep = env.observe()
    layout = upload.layout_of(timestep, 4)
    uploaded = upload.unpack(upload.pack(timestep, layout), layout, timestep)
    for (_, array), (_, tensor) in zip(timestep.arrays(), uploaded.arrays(), strict=True):
        np.testing.assert_array_equal(tensor[:3].numpy(), array, strict=True)
        assert not tensor[3].any()


class NoDeviceGuard(TorchFunctionMode):
    """Indexing and copying ask CUDA itself for a device guard. For those calls, fake tensors pass for meta ones."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        fakes = [each for each in tree_leaves(arguments) if isinstance(each, FakeTensor) and each.fake_device == CUDA]
        if not fakes or function.__name__ not in ("__getitem__", "__setitem__", "__invert__", "copy_"):
            return function(*arguments, **options or {})
        for each in fakes:
            each.fake_device = torch.device("meta")
        result = function(*arguments, **options or {})
        for each in fakes if result is None else (*fakes, result):
            each.fake_device = CUDA
        return result


class Traffic(TorchDispatchMode):
    """Counts kernels, uploads, and the host's waits. Fake tensors raise at any other read of a value."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()
        self.capturing = False

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **options or {})
        tensors = [each for each in tree_leaves((arguments, result)) if torch.is_tensor(each) and each.ndim]
        on_host = {each.fake_device.type == "cpu" for each in tensors if isinstance(each, FakeTensor)}
        if function.namespace == "aten" and on_host == {True, False}:
            assert not self.capturing, f"{function} crosses to the host inside a capture"
            waits = not ((options or {}).get("non_blocking") or arguments[-1] is True)
            self.counts["waits" if waits else "uploads"] += 1
        elif function.namespace == "aten" and on_host == {False} and not (function.is_view or self.capturing):
            self.counts["kernels"] += 1
        return result

    @contextmanager
    def capture(self, graph, **_):
        self.capturing = True
        yield
        self.capturing = False


@pytest.mark.filterwarnings("ignore:.*data pointer of FakeTensor", "ignore:.*CUDA is not available")
def test_the_citys_rollout_step_is_one_upload_one_graph_and_one_wait(no_streams, monkeypatch):
    env = City().make(8)
    decoder = decoder_for(env.spec)
    collector = Collector(env, decoder, PPOSettings(num_envs=8, num_steps=5), 0, None, ALONE)
    collector._bootstrap = lambda *_: None  # once a rollout
    traffic = Traffic()
    graph = SimpleNamespace(register_generator_state=id, replay=lambda: traffic.counts.update(["graphs"]))
    monkeypatch.setattr(torch.cuda, "CUDAGraph", lambda: graph)
    monkeypatch.setattr(torch.cuda, "graph", traffic.capture)
    monkeypatch.setattr(upload, "pack", lambda _, layout: torch.empty(layout[-1].stop, dtype=torch.uint8))
    monkeypatch.setattr(torch.Tensor, "numpy", lambda picks: np.full(picks.shape, NO_PICK))
    with FakeTensorMode(), torch.no_grad():
        for module in decoder.network.modules():
            for tensors in (module._parameters, module._buffers):
                tensors |= {
                    name: torch.empty(old.shape, dtype=old.dtype, device="cuda") for name, old in tensors.items()
                }
        with NoDeviceGuard(), traffic:
            collector._play(RolloutStats())
            assert traffic.counts["kernels"] > 300 * graphs.EAGER_CALLS
            traffic.counts.clear()
            collector._play(RolloutStats())
    each_step = {name: count / 5 for name, count in traffic.counts.items()}
    assert each_step.pop("kernels") <= 15  # copies of the graph's outputs
    assert each_step == {"uploads": 1, "graphs": 1, "waits": 1}
