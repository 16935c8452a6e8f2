"""MinAtar's games (Young and Tian 2019): a board of 10 × 10, with a channel for each kind of object."""

from typing import Any

import gymnasium


def object_kinds(env: gymnasium.Env[Any, Any]) -> list[str]:
    """What each channel of the observation shows, such as `ball`."""
    channels = env.unwrapped.game.env.channels  # type: ignore[attr-defined]
    return [name.replace("_", " ").replace("guage", "gauge") for name in sorted(channels, key=channels.get)]
