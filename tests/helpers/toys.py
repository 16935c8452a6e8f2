"""Tiny stand-ins for ALEInterface, whose best play is known. A step is four frames, as on the console."""

import numpy as np
from ale_py import Action


class Toy:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.pressed = []

    def getMinimalActionSet(self):
        return [Action.NOOP, Action.FIRE]

    def reset_game(self):
        self.frame = 0

    def lives(self):
        return 0


class Cue(Toy):
    """The top or the bottom of the screen is lit, and the matching action pays 1. Cut at 10 steps, chance gets 5."""

    STEPS = 10

    def reset_game(self):
        self.frame, self.cue = 0, self.rng.integers(2)

    def act(self, action):
        self.frame += 1
        if self.frame % 4 != 1:
            return 0
        reward, self.cue = int(action.value == self.cue), self.rng.integers(2)
        return reward

    def game_over(self):
        return False

    def getScreenGrayscale(self):
        screen = np.zeros((210, 160), np.uint8)
        screen[105 * self.cue : 105 * (self.cue + 1)] = 255
        return screen


class Clock(Toy):
    """Its screen is its frame number. Every frame pays 3, lives are lost at frames 10 and 22, and 22 ends the game."""

    def act(self, action):
        self.frame += 1
        self.pressed.append(action.value)
        return 3

    def lives(self):
        return (self.frame < 10) + (self.frame < 22)

    def game_over(self):
        return self.frame >= 22

    def getScreenGrayscale(self):
        return np.full((210, 160), self.frame, np.uint8)
