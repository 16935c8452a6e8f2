"""The two agent families, by the name of the notebook that trains each."""

from retune.attention.config import AttentionConfig
from retune.config import RunConfig
from retune.value.config import ValueConfig

FAMILIES: dict[str, type[RunConfig]] = {family.notebook: family for family in (ValueConfig, AttentionConfig)}
