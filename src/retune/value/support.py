"""Checking that DER's atoms span the returns of an environment whose rewards nobody has clipped for it."""

import math
from collections.abc import Sequence

from retune.errors import ConfigError
from retune.value.config import ValueConfig

_SLACK = 1.001  # rewards of 1 add up to exactly the default limit, give or take rounding


def require_support(rewards: Sequence[float], config: ValueConfig) -> None:
    """Stop a run in one of whose episodes some step's discounted return lies beyond ± `max_return`.

    DER would learn the same value for all such returns, and could not tell a better action from a worse one.
    """
    later = largest = 0.0
    for reward in reversed(rewards):
        later = reward + config.discount * later
        largest = max(largest, abs(later))
    if largest > _SLACK * config.max_return and math.isfinite(largest):
        raise ConfigError(
            f"max_return: an episode of {config.game} has a discounted return of size {largest:,.4g}, and DER's atoms "
            f"end at ±{config.max_return:g}. Raise max_return to the largest that a good agent can reach, such as "
            f"{float(f'{2 * largest:.1g}'):.0f}, or set reward_clipping."
        )
