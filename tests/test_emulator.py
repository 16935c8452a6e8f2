import numpy as np
import pytest
from ale_py.vector_env import AtariVectorEnv
from helpers.toys import Clock

from retune.emulator.console import Console
from retune.emulator.frames import crop, push, shrink

SEED = np.random.SeedSequence(0)


@pytest.mark.parametrize("game", ["Pong", "Alien"])
def test_frames_and_rewards_equal_those_of_ales_own_preprocessing(game):
    theirs = AtariVectorEnv(game.lower(), 1, num_threads=1, noop_max=0, use_fire_reset=False, reward_clipping=False)
    console, stack = Console(game, SEED), np.zeros((4, 84, 84), np.uint8)
    theirs.reset(seed=0)
    rewards = 0
    for step, action in enumerate(np.random.default_rng(0).integers(console.num_actions, size=150)):
        observation, reward, *_ = theirs.step(np.array([action]))
        assert console.step(action).reward == reward[0]
        push(stack, console.screen, first=False)
        rewards += abs(reward[0])
        if step >= 3:
            np.testing.assert_array_equal(stack, observation[0])
    assert rewards > 0


def test_a_lost_life_ends_the_step_early_but_not_the_game(toy):
    toy(Clock)
    console = Console("Pong", SEED, stop_at_lost_life=True)
    outcomes = [console.step(0) for _ in range(6)]  # frames 4, 8, 10, 14, 18 and 22
    assert [outcome.reward for outcome in outcomes] == [12, 12, 6, 12, 12, 12]
    assert [outcome.lost_life for outcome in outcomes] == [False, False, True, False, False, True]
    assert [outcome.game_over for outcome in outcomes] == [False] * 5 + [True]
    assert (console.length, console.score) == (6, 66)


def test_a_cut_is_not_a_game_over_and_noops_are_not_counted(toy):
    toy(Clock)
    console = Console("Pong", SEED, max_steps=2)
    console.reset(noops=2)
    assert (console.length, console.score, console.screen[0, 0]) == (0, 0, 8)
    assert [(outcome.cut, outcome.game_over) for outcome in (console.step(0), console.step(0))] == [
        (False, False),
        (True, False),
    ]


def test_stickiness_applies_to_each_frame(toy):
    toy(Clock)
    console, late = Console("Pong", SEED, stickiness=0.25), []
    for _ in range(3000):
        console.reset()
        console.step(1)
        late.append(console._ale.pressed[-4:].count(0))
    # The old action survives k frames with probability 0.25 ** k.
    np.testing.assert_allclose([np.mean(np.array(late) >= k) for k in (1, 2)], [0.25, 0.0625], atol=0.02)


@pytest.mark.parametrize("game", ["Breakout", "SpaceInvaders", "Seaquest", "Qbert"])
def test_a_restored_console_plays_on_exactly(game):
    first, second = (Console(game, np.random.SeedSequence(n), stickiness=0.25, max_steps=130) for n in (0, 1))
    rng = np.random.default_rng(0)
    for _ in range(10):
        second.restore(first.state())
        for action in rng.integers(first.num_actions, size=30):
            outcome = first.step(action)
            assert outcome == second.step(action)
            np.testing.assert_array_equal(first.screen, second.screen)
            if outcome.ended:
                first.reset()
                second.reset()
        second.step(1)


def test_frames_have_the_papers_sizes_and_a_life_starts_blank():
    screen, stack = np.full((210, 160), 7, np.uint8), np.ones((4, 84, 84), np.uint8)
    push(stack, screen, first=True)
    assert (shrink(screen).shape, crop(screen).shape, stack[:, 0, 0].tolist()) == ((84, 84), (206, 158), [0, 0, 0, 7])
