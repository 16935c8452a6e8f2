"""The kinds of run: the two agent families, by the name of the notebook that trains each, and a user's own."""

from retune.attention.config import AttentionConfig
from retune.config import AgentConfig, RunConfig
from retune.value.config import ValueConfig

FAMILIES: dict[str, type[AgentConfig]] = {config.family: config for config in (ValueConfig, AttentionConfig)}
KINDS: dict[str, type[RunConfig]] = {**FAMILIES, RunConfig.family: RunConfig}
