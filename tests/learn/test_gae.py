import numpy as np
import pytest

from pipeline.learn.gae import NOT_CUT, Timeline, estimate_advantages


def plain_advantage(line, step, row, gamma, gae_lambda):
    """Walk forward to the seat's next decision. None where a cut hides it."""
    seat, total, discount = line.seat[step, row], -line.values[step, row], 1.0
    for later in range(step, len(line.seat)):
        total += discount * line.rewards[later, row, seat]
        discount *= gamma ** line.duration[later, row]
        if line.terminated[later, row]:
            return total
        if line.next_seat[later, row] != NOT_CUT:
            return total + discount * line.next_value[later, row] if line.next_seat[later, row] == seat else None
        if line.seat[later + 1, row] == seat:
            onward = plain_advantage(line, later + 1, row, gamma, gae_lambda) or 0.0
            return total + discount * (line.values[later + 1, row] + gae_lambda * onward)
    raise AssertionError("the last step is always cut or terminated")


@pytest.mark.parametrize("seats", [1, 2, 4])
def test_gae_matches_a_plain_loop(seats):
    rng, shape = np.random.default_rng(seats), (30, 6)
    terminated, cut = rng.random(shape) < 0.08, rng.random(shape) < 0.08
    cut[-1] = True
    line = Timeline(
        seat=rng.integers(seats, size=shape),
        values=rng.normal(size=shape),
        rewards=rng.normal(size=(*shape, seats)),
        duration=rng.integers(4, size=shape) * 1.0,
        terminated=terminated,
        next_seat=np.where(cut & ~terminated, rng.integers(seats, size=shape), NOT_CUT),
        next_value=rng.normal(size=shape),
    )
    advantages, known = estimate_advantages(line, 0.9, 0.8)
    for step, row in np.ndindex(shape):
        expected = plain_advantage(line, step, row, 0.9, 0.8)
        assert known[step, row] == (expected is not None)
        assert advantages[step, row] == pytest.approx(expected or 0.0)
    assert known.all() == (seats == 1)


def test_a_seat_collects_what_it_earns_while_another_acts():
    line = Timeline.blank(steps=3, size=1, seats=2)
    line.seat[:, 0], line.duration[:], line.terminated[-1] = [0, 1, 0], 1, True
    line.rewards[:, 0, :2] = [[1, 100], [2, 10], [4, 20]]
    assert estimate_advantages(line, 0.5, 1.0)[0][:, 0].tolist() == [1 + 2 / 2 + 4 / 4, 10 + 20 / 2, 4]
