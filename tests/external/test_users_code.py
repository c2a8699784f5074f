"""What a user's code is called with, and what the adapter asks of the system."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch

from pipeline.actions.constraints import PickRules
from pipeline.envs.external import wrap
from pipeline.errors import InputError
from tests.external.toys import Counter, Shelf, choose, playthrough, start

ROW = np.array([0])


def modes():
    product = torch.ones(1, 1, requires_grad=True) @ torch.ones(1, 1)
    return product.dtype, product.requires_grad, torch.is_inference_mode_enabled(), sys.float_info.min / 2 > 0


@pytest.mark.parametrize("no_gradients", [torch.no_grad, torch.inference_mode])
def test_users_code_never_sees_our_torch_modes(no_gradients):
    seen = {}

    def spying(name, function):
        def spy(*arguments, **keywords):
            seen.setdefault(name, set()).add(modes())
            return function(*arguments, **keywords)

        return spy

    class Spy(Shelf):
        reset = spying("reset", Shelf.reset)
        step = spying("step", Shelf.step)
        broken_invariants = spying("hook", lambda self: [])

        def action_masks(self):
            action_mask = spying("mask", super().action_masks)()
            return action_mask | {"refine": spying("refine", action_mask["refine"])}

    plain = modes()
    torch.set_flush_denormal(True)
    try:
        with torch.autocast("cpu"), no_gradients():
            ours = modes()
            environment = wrap(Spy, expert=spying("expert", lambda observation, mask: []))
            batch = environment.make(1)
            playthrough(batch, 3)
            batch.violations(0)
            batch.expert("user", ROW, PickRules.of(environment.spec.actions))
            action_mask = {"legal": [1], "refine": spying("saved refine", lambda picks: [1])}
            environment.codec.refiner(action_mask)(np.zeros((1, 0, 2), np.int64))
            assert modes() == ours != plain
    finally:
        torch.set_flush_denormal(False)
    assert seen == {name: {plain} for name in ("reset", "step", "mask", "refine", "hook", "expert", "saved refine")}


def test_a_user_who_turns_gradients_off_keeps_that_to_their_own_code():
    class Frozen(Counter):
        def __init__(self):
            super().__init__()
            torch.set_grad_enabled(False)

        def step(self, action):
            return super().step(float(torch.is_grad_enabled()))

    assert start(wrap(Frozen).make(1)).step(choose(1)).rewards.item() == 0
    assert torch.is_grad_enabled()


def test_the_adapter_does_not_import_torch():
    program = (
        "import sys, numpy; from pipeline.envs.external import wrap;"
        "wrap('Taxi').make(1, strict=True).reset(numpy.arange(1), numpy.arange(1)); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize("expert", [lambda observation: 0, lambda env, observation, mask: 0, lambda *, obs, mask: 0])
def test_an_expert_with_another_signature_is_named_at_once(expert):
    with pytest.raises(InputError, match=r"called with \(observation, mask\).* <lambda> takes \("):
        wrap(Counter, expert=expert)


def test_one_process_needs_nothing_that_windows_or_macos_lacks(monkeypatch):
    expected = playthrough(wrap(Counter).make(2), 6)
    for name in ("setitimer", "SIGALRM", "SIGKILL", "ITIMER_REAL"):
        monkeypatch.delattr(signal, name)
    for name in ("sched_getaffinity", "fork", "killpg"):
        monkeypatch.delattr(os, name, raising=False)
    environment = wrap("tests.external.toys:Counter", kwargs={"delay": 0.003}, workers="auto")
    assert playthrough(environment.make(2), 6) == expected
    with pytest.raises(InputError, match="on Linux or macOS"):
        wrap("tests.external.toys:Counter", workers="each")
