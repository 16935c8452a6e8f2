"""TDA and DTDA, trained by A2C: top-down attention with a fixed or a chosen number of heads."""

from retune.fronts import front

__getattr__, __dir__ = front(
    {
        "agents": "load_agent",
        "attention.agent": "A2CAgent",
        "attention.config": "AttentionConfig",
        "attention.environment": "make_env",
        "attention.geometry": "MINATAR",
        "attention.shapes": "trace_shapes",
        "environments.parallel": "ParallelEnvs",
        "runs.folder": "RunFolder",
        "watch": "best_agent record_game trained_agents",
    }
)
