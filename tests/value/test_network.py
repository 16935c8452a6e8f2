from typing import get_args

import numpy as np
import pytest
import torch
from helpers.studies import tiny
from torch.nn import functional

from retune.compute.adam import Adam
from retune.files import PARAMS
from retune.sweeps.file import read_sweep
from retune.value.augment import augment, to_input
from retune.value.config import Activation, ValueConfig
from retune.value.dense import shape_noise
from retune.value.network import ACTIVATIONS, QNetwork
from retune.value.observations import ATARI, Observations


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def test_default_shapes_and_initial_weights():
    config = ValueConfig.parse({})
    assert [(c.size, c.padding) for c in config.convolutions()] == [
        ((21, 21), (2, 2, 2, 2)),
        ((11, 11), (1, 2, 1, 2)),
        ((11, 11), (1, 1, 1, 1)),
    ]
    der, drq = QNetwork(config, ATARI, 6), QNetwork(ValueConfig.parse({"agent": "drq_eps"}), ATARI, 6)
    assert (der(torch.rand(2, 4, 84, 84)).shape, drq(torch.rand(2, 4, 84, 84)).shape) == ((2, 6, 51), (2, 6, 1))
    noisy, plain = der.hidden[0].state_dict(), drq.hidden[0].state_dict()
    assert noisy["weight"].shape == (512, 7744)
    assert float(noisy["weight"].abs().max()) == pytest.approx(1 / 88, rel=1e-3)  # 88² = 7744
    assert noisy["weight_sigma"].unique().tolist() == noisy["bias_sigma"].unique().tolist() == pytest.approx([0.1 / 88])
    assert float(plain["weight"].abs().max()) == pytest.approx((6 / (7744 + 512)) ** 0.5, rel=1e-3)
    assert not plain["bias"].any()
    assert not drq.convs[0].bias.any()


@pytest.mark.parametrize(
    ("change", "channels", "dense"),
    [
        ({"conv_width": 0.25}, [8, 16, 16], [(512, 11 * 11 * 16)]),
        ({"conv_layers": 1}, [32], [(512, 21 * 21 * 32)]),
        ({"conv_layers": 4}, [32, 64, 64, 64], [(512, 7744)]),
        ({"conv_blocks": 2}, [32, 64, 64] * 2, [(512, 2 * 2 * 64)]),  # 11 → 3 → 2 → 2
        ({"dense_layers": 2, "dense_width": 32}, [32, 64, 64], [(32, 7744), (32, 32)]),
        (
            {"conv_activation": "glu", "dense_activation": "glu", "dense_layers": 2},
            [32, 64, 64],
            [(512, 3872), (512, 256)],
        ),
    ],
)
def test_size_parameters_shape_the_network(change, channels, dense):
    network = QNetwork(ValueConfig.parse(change), ATARI, 3)
    assert [conv.out_channels for conv in network.convs] == channels
    assert [tuple(layer.weight.shape) for layer in network.hidden] == dense


def test_activations_by_hand():
    at_minus_one = {
        "relu": 0, "relu6": 0, "leaky_relu": -0.01, "sigmoid": 0.26894, "softplus": 0.31326, "soft_sign": -0.5,
        "silu": -0.26894, "log_sigmoid": -1.31326, "hard_sigmoid": 1 / 3, "hard_silu": -1 / 3, "hard_tanh": -1,
        "elu": -0.63212, "celu": -0.63212, "selu": -1.11133, "gelu": -0.15881, "glu": -0.26894,
    }  # fmt: skip
    assert {name: float(ACTIVATIONS[name](-torch.ones(1, 2))[0, 0]) for name in get_args(Activation)} == pytest.approx(
        at_minus_one, abs=1e-5
    )


def test_every_published_and_table_2_network_gets_gradients_everywhere():
    parts = [
        part for name in ("study", "table-2") for part in read_sweep(PARAMS / "consistency" / f"{name}.yaml").parts
    ]
    changes = {(name, value) for part in parts for name, values in part.vary.items() for value in values}
    shaping = sorted(change for change in changes if change[0].startswith(("conv", "dense", "num")))
    assert len(shaping) > 60
    for name, value in shaping:
        network = QNetwork(tiny(**{name: value}), ATARI, 3)
        outputs = network(torch.rand(2, 4, 84, 84), shape_noise(torch.randn(network.noise_size)))
        gradients = torch.autograd.grad(outputs.square().sum(), list(network.parameters()))
        assert all(gradient.isfinite().all() for gradient in gradients), (name, value)


def test_the_advantages_mean_is_subtracted():
    network, x = QNetwork(tiny(agent="drq_eps"), ATARI, 3), torch.rand(2, 4, 84, 84)
    values = []
    network.value.register_forward_hook(lambda _module, _inputs, output: values.append(output))
    torch.testing.assert_close(network(x).mean(1), values[0])


def test_augmentation_equals_padding_cropping_and_scaling():
    stacks = torch.randint(256, (3, 4, 84, 84), dtype=torch.uint8)
    uniform, normal = torch.tensor([[0.0, 0.999], [0.5, 0.5], [0.3, 0.7]]), torch.tensor([5.0, 0.0, -1.0])
    padded = functional.pad(stacks / 255, (4, 4, 4, 4), mode="replicate")
    expected = [1.1 * padded[0, :, :84, 7:91], stacks[1] / 255, 0.95 * padded[2, :, 2:86, 5:89]]
    torch.testing.assert_close(augment(stacks, ATARI, uniform, normal), torch.stack(expected))
    torch.testing.assert_close(to_input(stacks, ATARI), stacks / 255)


def test_adam_equals_torchs_adamw_whatever_the_gradients_layout():
    ours = torch.randn(4, 3, 2, 2).to(memory_format=torch.channels_last)
    theirs = ours.clone().requires_grad_()
    ours.requires_grad_()
    fused, plain = Adam([ours], 0.1, 0.01, 0.5), torch.optim.AdamW([theirs], 0.1, eps=0.01, weight_decay=0.5)
    for gradient in torch.randn(5, 4, 3, 2, 2):
        theirs.grad = gradient
        plain.step()
        fused.step([gradient])
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize(
    ("shape", "state"),
    [
        ((6,), (6,)),
        ((4, 6), (24,)),
        ((10, 5), (1, 10, 5)),
        ((10, 10, 10), (10, 10, 10)),
        ((42, 63, 3), (3, 42, 63)),
        ((3, 42, 63), (3, 42, 63)),
    ],
)
def test_any_box_gets_a_fitting_network_and_keeps_its_pixels_in_place(shape, state):
    kind, stacks = Observations(shape, np.float32), torch.rand(2, 1, *shape)
    expected = stacks[:, 0].movedim(-1, 1) if shape in ((10, 10, 10), (42, 63, 3)) else stacks.view(2, *state)
    assert torch.equal(to_input(stacks, kind), expected)
    assert QNetwork(tiny(), kind, 3)(expected).shape == (2, 3, 51)
    if min(state[1:], default=0) >= 42:  # shifts of -2 and 1
        padded = functional.pad(expected, (2, 2, 2, 2), mode="replicate")
        shifted = augment(stacks, kind, torch.tensor([[0.0, 0.9]] * 2), torch.zeros(2))
        torch.testing.assert_close(shifted, padded[:, :, :42, 3:66])
