"""Ranks that share memory, as threads. tests/workflow/test_ranks.py trains with real processes."""

import copy
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import torch
from lightning.pytorch import Callback

from pipeline.learn import local_ranks
from pipeline.learn.local_ranks import Host, PeerLost, join
from pipeline.learn.settings import TrainerSettings
from pipeline.learn.training import TrainingRun
from tests.learn.toys import Buffet, unstarted_ppo


def on_each_rank(count, work):
    """What `work(ranks)` returns on each rank. The last rank joins first."""

    def joined(rank):
        with join(host.folder, rank, count) as ranks:
            return work(ranks)

    with ExitStack() as stack, ThreadPoolExecutor(count) as pool:
        host = Host(count, stack)
        others = [pool.submit(joined, rank) for rank in range(count - 1, 0, -1)]
        with host.accept() as ranks:
            first = work(ranks)
        return [first, *(other.result() for other in reversed(others))]


def test_three_ranks_gather_in_order_and_add_a_vector_that_is_longer_than_a_slot(monkeypatch):
    monkeypatch.setattr(local_ranks, "SLOT_FLOATS", 4)
    found = on_each_rank(3, lambda ranks: (ranks.gather(ranks.rank), ranks.total(torch.arange(11.0) * 10**ranks.rank)))
    for gathered, total in found:
        assert gathered == [0, 1, 2]
        assert torch.equal(total, torch.arange(11.0) * 111)


def test_a_gradient_that_one_rank_lacks_counts_as_zero_and_one_that_all_lack_stays_none():
    def work(ranks):
        everywhere, on_first, nowhere = parameters = [torch.zeros(2, 3, requires_grad=True) for _ in range(3)]
        everywhere.grad = torch.full((2, 3), 1.0 + ranks.rank)
        on_first.grad = None if ranks.rank else torch.ones(2, 3)
        ranks.average_gradients(parameters)
        return everywhere.grad.unique().item(), on_first.grad.unique().item(), nowhere.grad

    assert on_each_rank(2, work) == [(1.5, 0.5, None)] * 2


@pytest.mark.parametrize("leaver", [0, 1])
def test_a_rank_that_leaves_is_missed_at_once(leaver):
    with pytest.raises(PeerLost):
        on_each_rank(2, lambda ranks: ranks.rank == leaver or ranks.gather(None))


class Meddler(Callback):
    """Freezes the first layer, and shrinks the logits after every update."""

    def on_train_start(self, trainer, module):
        module.network.trunk.fields.first.requires_grad_(False)

    def on_train_batch_end(self, trainer, module, *_):
        module.network.soften(2.0)


def test_the_other_ranks_follow_what_a_callback_does_to_the_first():
    runs = [unstarted_ppo(Buffet(2), updates=3) for _ in range(2)]
    frozen = runs[0].network.trunk.fields.first.weight.clone()

    def work(ranks):
        ppo, played_with = runs[ranks.rank], []
        ppo.ranks, collect = ranks, ppo.collect
        ppo.collect = lambda: played_with.append(copy.deepcopy(ppo.network.state_dict())) or collect()
        TrainingRun(ppo, TrainerSettings(accelerator="cpu")).fit([] if ranks.rank else [Meddler()])
        return played_with

    first, second = on_each_rank(2, work)
    assert len(first) == 3
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert torch.equal(second[-1]["trunk.fields.first.weight"], frozen)
