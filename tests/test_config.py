import hashlib
import itertools
import json
import subprocess
import sys

import ale_py
import gymnasium
import pytest
from pydantic import Field, ValidationError

from retune.attention.config import IN_MINATAR, AttentionConfig
from retune.config import EXECUTION
from retune.errors import ConfigError
from retune.runs.description import Description
from retune.runs.format_1 import upgrade_description
from retune.value.config import BY_AGENT, BY_REGIME, OUTSIDE_ATARI, ValueConfig


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        ("learning_rate", "1e-4", 0.0001),
        ("replay_capacity", "100_000", 100_000),
        ("replay_capacity", "1,000,000", 1_000_000),
        ("replay_capacity", "1e5", 100_000),
        ("batch_size", 4.0, 4),
        ("seed", "010", 10),
        ("reward_clipping", "false", False),
        ("reward_clipping", "Off", False),
        ("sticky_actions", True, 0.25),
        ("training_noops", "on", 30),
        ("game", "ms_pacman", "MsPacman"),
        ("game", "ALE/UpNDown-v5", "UpNDown"),
        ("agent", "DrQ(ε)", "drq_eps"),
        ("regime", "40m", "40M"),
        ("conv_activation", "Hard SiLU", "hard_silu"),
        ("dense_normalization", "LayerNorm", "layer"),
        ("dense_normalization", "off", "none"),
    ],
)
def test_values_mean_what_they_seem_to(name, typed, meant):
    assert getattr(ValueConfig.parse({name: typed}), name) == meant


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"batch_sise": 4}, "batch_sise.*batch_size"),
        ({"game": "Pnog"}, "game.*Pong"),
        ({"game": "Joust"}, "neither an Atari game nor"),
        ({"game": "CartPol-v1"}, "Did you mean CartPole-v1"),
        ({"game": "Pendulum-v1"}, "continuous actions"),
        ({"game": "Blackjack-v1"}, "Box observations"),
        ({"game": "CartPole-v1", "conv_width": 2}, "conv_width: has no effect"),
        ({"game": "CartPole-v1", "training_noops": True}, "training_noops: has no effect"),
        ({"loss": "squared"}, "loss: DER has"),
        ({"conv_activation": "rellu"}, "conv_activation.*Did you mean relu"),
        ({"batch_size": 0}, "batch_size.*greater than or equal to 1"),
        ({"batch_size": 3.7}, "batch_size.*nearest is 4"),
        ({"batch_size": True}, "batch_size.*not a number"),
        ({"batch_size": [4, 8]}, "batch_size.*one value"),
        ({"discount": 1.5}, "discount.*less than or equal to 1"),
        ({"learning_rate": "nan"}, "learning_rate"),
        ({"reward_clipping": "maybe"}, "reward_clipping"),
        ({"device": "gpu"}, "device.*cuda"),
        ({"agent": "drq_eps", "num_atoms": 51}, "num_atoms"),
        ({"batch_size": 1, "dense_normalization": "batch"}, "batch_size.*at least 2"),
        ({"dense_activation": "glu", "dense_width": 33}, "dense_width.*34"),
    ],
)
def test_errors_name_the_field_and_the_nearest_choice(typed, message):
    with pytest.raises(ConfigError, match=message):
        ValueConfig.parse(typed)


@pytest.mark.parametrize("family", [ValueConfig, AttentionConfig])
def test_an_id_of_ales_means_what_ale_means_by_it(family):
    gymnasium.register_envs(ale_py)
    for name in ("ALE/Pong-v5", "PongNoFrameskip-v4"):
        sticky = gymnasium.spec(name).kwargs["repeat_action_probability"]
        assert family.parse({"game": name}) == family.parse({"game": "Pong", "sticky_actions": sticky})
    with pytest.raises(ConfigError, match=r"ALE/Pong-v5 stands for 0\.25.*set game to Pong"):
        family.parse({"game": "ALE/Pong-v5", "sticky_actions": 0})


def test_defaults_follow_the_agent_and_the_regime():
    der, drq = ValueConfig.parse({}), ValueConfig.parse({"agent": "drq_eps", "regime": "40M"})
    assert (der.target_update_period, der.exploration_epsilon, der.num_atoms, der.steps) == (2000, 0, 51, 100_000)
    assert (drq.target_update_period, drq.exploration_epsilon, drq.num_atoms, drq.steps) == (1, 0.01, 0, 10_000_000)
    assert AttentionConfig.parse({}).steps == 16_800_000
    with pytest.raises(ValidationError):
        der.batch_size = 4


def test_the_id_is_of_what_defines_a_run():
    plain = ValueConfig.parse({})
    assert (
        ValueConfig.parse({"batch_size": "32.0", "runs_dir": "x", "checkpoint_seconds": 1, "game": "pong"}).id
        == plain.id
    )
    assert len({plain.id, *(ValueConfig.parse(change).id for change in ({"seed": 1}, {"batch_size": 4}))}) == 3


def test_a_new_parameter_keeps_ids_and_a_new_revision_does_not():
    class Later(ValueConfig):
        novelty: int = Field(3, description="new")

    class Fixed(ValueConfig):
        revision = ValueConfig.revision + 1

    assert Later.parse({}).id == ValueConfig.parse({}).id != Fixed.parse({}).id
    assert Later.parse({"novelty": 4}).id != ValueConfig.parse({}).id


@pytest.mark.parametrize(
    ("family", "revision", "digest"), [(ValueConfig, 1, "b81f4a53"), (AttentionConfig, 3, "71bade7f")]
)
def test_a_default_does_not_change_without_a_revision(family, revision, digest):
    """Ids leave defaults out, so a new default would pass old runs off as its own. Only a new parameter may
    change the digest without the revision.
    """
    defaults = {name: field.default for name, field in family.parameters().items() if not field.is_required()}
    presets = [BY_AGENT, BY_REGIME, OUTSIDE_ATARI] if family is ValueConfig else [IN_MINATAR]
    text = json.dumps([{name: defaults[name] for name in defaults.keys() - EXECUTION}, presets], sort_keys=True)
    assert (family.revision, hashlib.sha256(text.encode()).hexdigest()[:8]) == (revision, digest)


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        ("agents runs.session", "rliable seaborn IPython jupyter_client papermill pandas"),
        ("stats figures.curves figures.heads figures.attention_maps site.build cli", "torch"),
    ],
)
def test_layers_do_not_import_each_other(modules, unwanted):
    imports = "; ".join(f"import retune.{name}" for name in modules.split())
    loaded = subprocess.check_output([sys.executable, "-c", f"{imports}; import sys; print(*sys.modules)"], text=True)
    assert not set(loaded.split()) & set(unwanted.split())


def test_the_value_agents_keep_the_defaults_of_format_1():
    for agent, regime in itertools.product(["der", "drq_eps"], ["100k", "40M"]):
        config = ValueConfig.parse({"agent": agent, "regime": regime})
        assert upgrade_description({"config": config.values})["defaults"] == Description.of(config).defaults
