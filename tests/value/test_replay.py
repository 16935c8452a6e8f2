import numpy as np
import psutil
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from retune.runs import checkpoint
from retune.value.priorities import Priorities, loss_weights
from retune.value.replay import Replay

CPU = torch.device("cpu")


def frame(number):
    return np.full((84, 84), number, np.uint8)


def make(capacity, horizon, shortest_truncation=27_000, prioritised=False):
    return Replay(capacity, horizon, 0.5, shortest_truncation=shortest_truncation, prioritised=prioritised, device=CPU)


def contents(replay):
    batch = replay.batch(torch.arange(len(replay)))
    states, nexts = (
        (stacks.tolist() for stacks in batch.stacks[:, :, 0, 0].split(max(len(replay), 1))) if len(replay) else ([], [])
    )
    rows = zip(states, batch.a_tm1.tolist(), batch.r_t.tolist(), batch.discount_t.tolist(), nexts, strict=True)
    return [
        (state, action, total, discount, after if discount else None) for state, action, total, discount, after in rows
    ]


def test_returns_stop_at_a_lost_life_and_bootstrap_at_a_cut():
    replay = make(10, 2)
    replay.begin(frame(1))
    replay.add(0, 1.0, frame(2), terminal=False, truncated=False)
    replay.add(1, 2.0, frame(3), terminal=False, truncated=False)
    replay.add(2, 4.0, frame(4), terminal=True, truncated=False)
    replay.begin(frame(4))
    replay.add(3, 8.0, frame(5), terminal=False, truncated=True)
    assert contents(replay) == [
        ([0, 0, 0, 1], 0, 1 + 0.5 * 2, 0.25, [0, 1, 2, 3]),
        ([0, 0, 1, 2], 1, 2 + 0.5 * 4, 0, None),
        ([0, 1, 2, 3], 2, 4, 0, None),
        ([0, 0, 0, 4], 3, 8, 0.5, [0, 0, 4, 5]),
    ]


@given(st.integers(1, 12), st.integers(1, 6), st.integers(1, 9), st.lists(st.integers(0, 7), min_size=60, max_size=120))
def test_it_equals_a_plain_list_through_lives_cuts_and_wrap_around(capacity, horizon, shortest_truncation, rewards):
    replay, expected, numbers = make(capacity, horizon, shortest_truncation), [], iter(range(1, 256))
    frames, steps = [], []
    for step, reward in enumerate(rewards):
        if not frames:
            frames, steps, stored = [0, 0, 0, next(numbers)], [], 0
            replay.begin(frame(frames[-1]))
        terminal, cut = reward == 0, (step + 1) % shortest_truncation == 0
        frames.append(next(numbers))
        steps.append((step, reward))
        replay.add(step, reward, frame(frames[-1]), terminal=terminal, truncated=cut)
        while stored < len(steps) and (terminal or cut or len(steps) - stored >= horizon):
            total = sum(0.5**age * paid for age, (_, paid) in enumerate(steps[stored:]))
            ending = (0, None) if terminal else (0.5 ** (len(steps) - stored), frames[-4:])
            expected.append((frames[stored : stored + 4], steps[stored][0], total, *ending))
            stored += 1
        frames = [] if terminal or cut else frames
        assert sorted(contents(replay), key=lambda row: row[1]) == expected[-capacity:]


def test_uniform_draws_reach_every_transition_and_no_empty_slot():
    replay = make(100, 1)
    replay.begin(frame(1))
    for step in range(5):
        replay.add(step, 0.0, frame(1), terminal=False, truncated=False)
    draws = torch.linspace(0, 1 - 1e-16, 1000, dtype=torch.float64)[:, None]
    assert replay.sample(draws)[0].bincount().tolist() == pytest.approx([200] * 5, abs=1)


def test_frequencies_follow_the_square_root_of_the_loss():
    priorities, indices = Priorities(50, CPU), torch.tensor([0, 7, 8, 49])
    priorities.update(indices, torch.tensor([1.0, 4.0, 9.0, 16.0]))
    priorities.add(20)  # gets the highest so far, 4
    drawn, chances = priorities.sample(
        torch.rand(50_000, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    )
    expected = torch.zeros(50, dtype=torch.float64)
    expected[[0, 7, 8, 49, 20]] = torch.tensor([1, 2, 3, 4, 4], dtype=torch.float64) / 14
    torch.testing.assert_close(chances, expected[drawn])
    assert (drawn.bincount() / len(drawn) - expected).abs().max() < 0.008  # four standard errors
    edges = torch.tensor([[0, 0], [1 - 2**-53] * 2], dtype=torch.float64)
    assert priorities.sample(edges)[0].tolist() == [0, 49]


def test_loss_weights_by_hand():
    assert loss_weights(torch.tensor([0.01, 0.04, 0.25], dtype=torch.float64)).tolist() == pytest.approx([1, 0.5, 0.2])


def test_memory_is_taken_as_it_fills_and_a_frame_is_stored_once():
    before = psutil.Process().memory_info().rss
    replay = make(1_000_000, 10, prioritised=True)
    replay.begin(frame(1))
    for _ in range(1000):
        replay.add(0, 0.0, frame(1), terminal=False, truncated=False)
    assert psutil.Process().memory_info().rss - before < 50e6  # of 7 GB
    assert sum(piece.nbytes for piece in replay.state()["frames"]) == 1002 * 84 * 84  # with the blank one


def test_a_restored_replay_goes_on_alike(tmp_path):
    first, second = make(8, 3, prioritised=True), make(8, 3, prioritised=True)
    first.begin(frame(1))
    for step in range(30):
        first.add(step, 1.0, frame(step), terminal=False, truncated=False)
    checkpoint.save(tmp_path / "state", first.state())
    with checkpoint.load(tmp_path / "state") as state:
        second.restore(state)
    for replay in (first, second):
        replay.add(30, 1.0, frame(30), terminal=False, truncated=True)
    assert contents(first) == contents(second)
