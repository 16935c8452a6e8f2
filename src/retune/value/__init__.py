"""DER and DrQ(ε), the value-based agents of the consistency paper."""

from retune.fronts import front

__getattr__, __dir__ = front(
    {
        "environments.resumable": "ResumableEnv",
        "value.agent": "ValueAgent",
        "value.config": "ValueConfig",
        "value.environment": "make_env",
    }
)
