"""Each compiled kernel against torch in float64, over shapes that leave every kind of remainder."""

import copy
import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers.studies import begin, tiny, train
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from retune.compute.adam import Adam
from retune.compute.compiled import jit, patches, simd, winograd
from retune.errors import ConfigError
from retune.runs import checkpoint
from retune.value.backend import Backend
from retune.value.compiled import dense, inputs
from retune.value.compiled.backend import CompiledBackend
from retune.value.config import ValueConfig
from retune.value.dense import NoisyLinear, PlainLinear
from retune.value.network import QNetwork
from retune.value.observations import ATARI, Observations

seeded = settings(max_examples=40, derandomize=True, deadline=None)


threads = st.integers(1, 3)


@pytest.fixture(autouse=True)
def _one_thread():
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(1)


def assert_same_function(ours, plain, tensors, mask=1):
    """In value and in every gradient."""
    singles, doubles = ([t.to(kind).requires_grad_() for t in tensors] for kind in (torch.float32, torch.float64))
    y, expected = ours(*singles), plain(*doubles)
    dy = torch.randn(expected.shape) * mask
    gradients = torch.autograd.grad(y, singles, dy), torch.autograd.grad(expected, doubles, dy.double())
    for got, wanted in [(y, expected), *zip(*gradients, strict=True)]:
        assert got.shape == wanted.shape
        assert (got - wanted).norm() <= 3e-5 * wanted.norm()


@pytest.mark.parametrize("block", [(6, 32, 16, 8), (6, 16, 8), (8, 32, 16), (4, 16)], ids=str)
def test_every_processors_blocks_give_the_same_product_and_write_nothing_else(block):
    multiply = simd.multiplier(*block)
    run = jit.helper(lambda out, a, b, add: multiply(out, a, b, add, b[0]))
    rng = np.random.default_rng(0)
    for rows, terms, columns, add in itertools.product(range(10), [0, 1, 9], [16, 32, 80], [False, True]):
        shapes = (rows + 2, columns + 2), (terms, rows), (terms, columns)
        framed, a, b = (rng.integers(-9, 9, shape).astype(np.float32) for shape in shapes)
        expected = framed.copy()
        expected[1:-1, 1:-1] = expected[1:-1, 1:-1] * add + a.T @ b
        run(framed[1:-1, 1:-1], a.T, b, add)
        np.testing.assert_array_equal(framed, expected)


@seeded
@given(
    filters=st.sampled_from([(8, 4), (4, 2), (3, 1)]),
    size=st.integers(1, 30),
    batch=st.sampled_from([1, 3, 35]),
    multiple=st.integers(1, 3),
    relu=st.booleans(),
    threads=threads,
)
def test_winograd_equals_a_convolution_with_same_padding(filters, size, batch, multiple, relu, threads):
    torch.set_num_threads(threads)
    torch.manual_seed(size)
    (width, stride), channels = filters, 16 * multiple
    if stride == 4:
        size, channels = 4 * size, 4 * multiple
    padding = (-(-size // stride) - 1) * stride + width - size
    before, after = padding // 2, padding - padding // 2
    tensors = torch.randn(batch, channels, size, size), torch.randn(48, channels, width, width), torch.randn(48)

    def sums(x, weight, bias):
        return functional.conv2d(functional.pad(x, (before, after) * 2), weight, bias, stride)

    def plain(*tensors):
        return sums(*tensors).relu() if relu else sums(*tensors)

    def ours(*tensors):
        return winograd.convolve(*tensors, stride, before, relu=relu, plainly=lambda: plain(*tensors))

    with torch.no_grad():  # only then does the forward pass use the method
        y, expected = ours(*tensors), sums(*(t.double() for t in tensors))
    assert (y - (expected.relu() if relu else expected)).norm() <= 3e-5 * expected.norm()
    assert_same_function(ours, plain, tensors, sums(*tensors).abs() > 0.01)  # nearer 0, rounding can flip the ReLU


@settings(max_examples=120, derandomize=True, deadline=None)
@given(
    filters=st.sampled_from([(8, 4), (4, 2), (3, 2), (3, 1), (1, 1)]),
    sides=st.tuples(st.integers(8, 24), st.integers(8, 24)),
    padding=st.tuples(*[st.integers(0, 3)] * 4),
    batch=st.sampled_from([1, 3, 35]),
    channels=st.sampled_from([1, 3, 8, 19]),
    outputs=st.sampled_from([5, 8, 24, 43]),
    relu=st.booleans(),
    threads=threads,
)
def test_the_product_of_patches_equals_a_convolution(filters, sides, padding, batch, channels, outputs, relu, threads):
    torch.set_num_threads(threads)
    torch.manual_seed(sum(sides))
    width, stride = filters
    tensors = torch.randn(batch, channels, *sides), torch.randn(outputs, channels, width, width), torch.randn(outputs)

    def sums(x, weight, bias):
        return functional.conv2d(functional.pad(x, padding), weight, bias, stride)

    assert_same_function(
        lambda *tensors: patches.convolve(*tensors, stride, padding, relu=relu),
        lambda *tensors: sums(*tensors).relu() if relu else sums(*tensors),
        tensors,
        sums(*tensors).abs() > 0.01,
    )


@seeded
@given(
    st.integers(1, 70), st.integers(1, 220), st.integers(1, 30), st.booleans(), st.sampled_from([0, 0.5, 1]), threads
)
def test_the_dense_product_equals_the_whole_matrix_however_many_units_are_off(
    batch, lines, units, noisy, live, threads
):
    torch.set_num_threads(threads)
    torch.manual_seed(lines)
    width = 16 * lines
    e_in, e_out, mask = torch.randn(width), torch.randn(units), torch.rand(units) < live
    x, mean, sigma = torch.randn(batch, width), torch.randn(units, width), torch.randn(units, width)
    if noisy:
        assert_same_function(
            lambda x, mean, sigma: dense.product(x, mean, sigma, e_in, e_out),
            lambda x, mean, sigma: x @ (mean + sigma * torch.outer(e_out, e_in)).T,
            [x, mean, sigma],
            mask,
        )
    else:
        assert_same_function(dense.product, functional.linear, [x, mean], mask)


def test_every_shift_equals_padding_and_cropping():
    torch.manual_seed(0)
    shifts = torch.tensor(list(itertools.product(range(-4, 4), repeat=2)))
    stacks, scales = torch.randint(256, (len(shifts), 4, 84, 84), dtype=torch.uint8), torch.rand(len(shifts))
    padded = functional.pad(stacks.float(), (4, 4, 4, 4), mode="replicate")
    crops = torch.stack([image[:, y : y + 84, x : x + 84] for image, (y, x) in zip(padded, shifts + 4, strict=True)])
    assert torch.equal(inputs.shifted(stacks, shifts, scales), crops * scales[:, None, None, None])


class OneLayer(torch.nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x, noise, layers=None):
        return layers.dense(self.layer, x, noise) if layers else self.layer(x, noise)


@pytest.mark.parametrize("kind", [PlainLinear, NoisyLinear])
@pytest.mark.parametrize(
    ("batch", "threads", "weight_decay", "passes", "penalty"),
    [(1, 1, 0, 1, 0), (4, 2, 0.5, 1, 0), (33, 3, 0, 1, 0), (8, 1, 0, 2, 0), (8, 1, 0, 1, 0.1)],
)
def test_the_fused_step_equals_torchs_adam_with_the_whole_gradient(kind, batch, threads, weight_decay, passes, penalty):
    """Also when a loss uses the layer twice, or reads its weights."""
    torch.manual_seed(0)
    torch.set_num_threads(threads)
    network = OneLayer(kind(1040, 67))
    plain, backend = copy.deepcopy(network).double(), CompiledBackend()
    ours = Adam(network.parameters(), 0.01, 1e-2, weight_decay)
    theirs = torch.optim.AdamW(plain.parameters(), 0.01, eps=1e-2, weight_decay=weight_decay)
    for live in (0.5, 1, 0, 0.5, 0.05):
        xs, noise = torch.randn(passes, batch, 1040), torch.randn(1107)
        dy = torch.randn(batch, 67) * (torch.rand(67) < live)
        loss = sum((backend.forward(network, x, noise) * dy).sum() for x in xs)
        gradients = backend.step(ours, loss + penalty * network.layer.weight.sum() if penalty else loss)
        theirs.zero_grad()
        loss = sum((plain(x.double(), noise.double()) * dy).sum() for x in xs)
        (loss + penalty * plain.layer.weight.sum()).backward()
        theirs.step()
        for got, wanted in zip(network.parameters(), plain.parameters(), strict=True):
            torch.testing.assert_close(got, wanted.float(), rtol=0, atol=1e-5)
        norms = sorted(float(part.norm()) for part in gradients)
        assert norms == pytest.approx(sorted(float(part.grad.norm()) for part in plain.parameters()), rel=1e-4)


@pytest.mark.parametrize("shape", [(3, 84, 84), (4, 64, 64), (4, 96, 96), (4, 84, 96)], ids=str)
def test_states_of_another_shape_are_refused(shape):
    network = QNetwork(ValueConfig.parse({"agent": "drq_eps"}), ATARI, 4)
    with pytest.raises(RuntimeError, match=r"channels|shapes cannot be multiplied"):
        CompiledBackend().forward(network, torch.rand(32, *shape), None)


@torch.no_grad()
def test_a_fused_relu_passes_on_what_is_not_a_number():
    x = torch.full((1, 16, 4, 4), torch.nan)
    layer = torch.ones(16, 16, 3, 3), torch.zeros(16), 1
    assert winograd.convolve(x, *layer, 1, relu=True, plainly=None).isnan().all()
    assert patches.convolve(x, *layer, (1, 1, 1, 1), relu=True).isnan().all()


@pytest.mark.parametrize(
    "change",
    [
        {"conv_width": 0.75},
        {"conv_width": 2, "conv_activation": "glu", "dense_activation": "glu"},
        {"conv_layers": 1, "dense_width": 100},
        {"conv_layers": 4, "conv_normalization": "batch", "dense_normalization": "layer"},
        {"conv_blocks": 2, "conv_normalization": "layer"},
        {"dense_layers": 2, "dense_width": 1024},
    ],
    ids=str,
)
def test_other_networks_are_the_same_function_compiled_as_in_torch(change):
    torch.manual_seed(0)
    smooth = {"agent": "der", "conv_activation": "gelu", "dense_activation": "gelu"}  # rounding can flip a ReLU
    network = QNetwork(ValueConfig.parse(smooth | change), ATARI, 4)
    assert_compiled_as_in_torch(network, CompiledBackend("conv_normalization" not in change), torch.rand(17, 4, 84, 84))


def assert_compiled_as_in_torch(network, compiled, x):
    noise, dy, results = torch.randn(network.noise_size), torch.randn(len(x), 4, network.num_atoms), []
    for kind, backend in ((torch.float32, compiled), (torch.float64, Backend())):
        y = backend.forward(network.to(kind), x.to(kind), noise.to(kind))
        gradients = torch.autograd.grad(y, list(network.parameters()), dy.to(kind))
        results.append((y, torch.cat([gradient.flatten() for gradient in gradients])))
    for got, wanted in zip(*results, strict=True):
        assert (got - wanted).norm() <= 1e-4 * wanted.norm()


@pytest.mark.parametrize("agent", ["der", "drq_eps"])
@pytest.mark.parametrize("shape", [(10, 5), (10, 10, 4), (48, 64, 3), (84, 84, 3)], ids=str)
def test_so_are_the_networks_for_other_images(shape, agent):
    torch.manual_seed(0)
    smooth = {"agent": agent, "game": "retune/Catch-v0", "conv_activation": "gelu", "dense_activation": "gelu"}
    network = QNetwork(ValueConfig.parse(smooth), kind := Observations(shape), 4)
    assert_compiled_as_in_torch(network, CompiledBackend(), torch.rand(16, *kind.state_shape))


@pytest.mark.parametrize("agent", ["der", "drq_eps"])
def test_a_resumed_run_of_full_size_equals_an_unbroken_one(tmp_path, agent):
    config = ValueConfig.parse({"agent": agent, "game": "Asterix", "min_replay_history": 50, "device": "cpu"})
    whole, resumed = begin(config), begin(config)
    train(whole, 55)
    checkpoint.save(tmp_path / "checkpoint.zip", whole.state())
    with checkpoint.load(tmp_path / "checkpoint.zip") as state:
        resumed.restore(state)
    for run in (whole, resumed):
        train(run, 60)
    torch.testing.assert_close(resumed.agent.online.state_dict(), whole.agent.online.state_dict(), rtol=0, atol=0)


@pytest.mark.slow
def test_processes_that_compile_at_once_leave_one_version_of_each_kernel_and_others_reuse_it(tmp_path):
    script = (
        "import sys; from helpers.studies import ValueConfig, begin, train\n"
        "config = {'agent': sys.argv[1], 'game': 'Asterix', 'min_replay_history': 20, 'device': 'cpu'}\n"
        "train(begin(ValueConfig.parse(config)), 22)"
    )

    def run(*agents):
        environment = os.environ | {"RETUNE_CACHE_DIR": str(tmp_path), "PYTHONPATH": str(Path(__file__).parents[1])}
        processes = [subprocess.Popen([sys.executable, "-c", script, agent], env=environment) for agent in agents]
        assert [process.wait() for process in processes] == [0] * len(agents)
        return {file.name: file.stat().st_mtime_ns for file in tmp_path.rglob("*.nbc")}

    saved = run("der", "drq_eps")
    passes = [f"{module}._{name}" for module in ("dense", "winograd") for name in ("forward", "backward")]
    kernels = sorted(["adam._step", "inputs._shift", "patches._forward", "winograd._product", *passes])
    assert sorted(name.partition("-")[0] for name in saved) == kernels
    assert run("der") == saved


def double(values):
    for at in range(len(values)):
        values[at] *= 2


@pytest.mark.parametrize("trouble", ["damaged index", "damaged code", "unwritable"])
def test_a_bad_cache_only_costs_time(tmp_path, monkeypatch, trouble):
    monkeypatch.setenv("RETUNE_CACHE_DIR", str(tmp_path / "cache"))

    def doubled():
        values = np.ones(3)
        jit.kernel(double)(values)
        return values.tolist()

    if trouble == "unwritable":
        (tmp_path / "cache").write_text("a file where the folder should be")
    else:
        doubled()
        (file,) = tmp_path.rglob("*.nbi" if trouble == "damaged index" else "*.nbc")
        file.write_bytes(file.read_bytes()[:40])
    assert doubled() == doubled() == [2, 2, 2]


@pytest.mark.parametrize(
    ("change", "backend"),
    [
        ({}, "compiled"),
        ({"backend": "torch"}, "torch"),
        ({"batch_size": 4, "threads": 2, "conv_normalization": "layer"}, "compiled"),
        ({"game": "retune/Catch-v0"}, "compiled"),
        ({"game": "CartPole-v1", "conv_width": 1}, "torch"),
    ],
    ids=str,
)
def test_the_back_end_is_chosen_when_the_agent_is_built(change, backend):
    assert begin(tiny(**{"batch_size": 16} | change)).agent.hardware()["backend"] == backend


def test_the_kernels_cannot_be_forced_on_other_observations():
    with pytest.raises(ConfigError, match="need a CPU, images"):
        begin(tiny(backend="compiled", game="CartPole-v1", conv_width=1))
