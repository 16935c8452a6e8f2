import numpy as np
import pytest
import torch
from helpers.studies import tiny_attention
from torch.utils.flop_counter import FlopCounterMode

from retune.attention.geometry import ATARI, centres, receptive_field, spread
from retune.attention.network import AttentionNetwork, Inputs, draw
from retune.attention.shapes import trace_shapes
from retune.attention.vision import ConvBlock, spatial_basis

T, B, A = 3, 4, 5
COUNTS = torch.tensor([[1, 4, 2, 2], [3, 1, 1, 4], [2, 2, 2, 2]])


def make(**changes):
    torch.manual_seed(0)
    return AttentionNetwork(tiny_attention(**changes), A)


@pytest.fixture
def inputs():
    torch.manual_seed(0)
    frames = torch.randint(256, (T, B, 206, 158), dtype=torch.uint8)
    return Inputs(frames, torch.randn(T, B), torch.randint(A, (T, B)), COUNTS)


def run(network, inputs, **options):
    """The outputs of T steps, stacked."""
    memory, steps = network.empty_memory(B), []
    for step in zip(*inputs, strict=True):
        steps.append(outputs := network(Inputs(*step), memory, **options))
        memory = outputs.memory
    return type(outputs)(*map(torch.stack, zip(*(step[:-1] for step in steps), strict=True)), memory)


def test_shapes_are_the_papers():
    shapes = trace_shapes(tiny_attention())
    assert [shapes[name] for name in ("conv 1", "conv 2", "conv 3", "ConvLSTM", "conv 4")] == [
        (32, 50, 38), (64, 24, 18), (64, 11, 8), (64, 11, 8), (256, 8, 5),
    ]  # fmt: skip
    assert (shapes["keys"], shapes["query 3"], shapes["hidden"], shapes["actor"]) == ((40, 320), (1280,), (256,), (18,))
    assert trace_shapes(tiny_attention(conv_lstm="top"))["ConvLSTM"] == (256, 8, 5)


def test_the_basis_has_no_empty_channel():
    basis = spatial_basis(ATARI).view(8, 5, 8, 8)
    assert basis.abs().amax((0, 1)).min() > 0.1
    assert float(basis[3, 2, 1, 4]) == pytest.approx(np.cos(np.pi * 2 * 3 / 8) * np.sin(np.pi * 1 * 2 / 5))


@pytest.mark.parametrize("conv_lstm", ["between", "top"])
def test_both_memories_carry_earlier_steps(inputs, conv_lstm):
    network = make(conv_lstm=conv_lstm)
    whole, memory = run(network, inputs), run(network, Inputs(*(part[:-1] for part in inputs))).memory
    last = Inputs(*(part[-1] for part in inputs))
    assert torch.equal(network(last, memory).logits, whole.logits[-1])
    for name, empty in network.empty_memory(B)._asdict().items():
        assert not torch.allclose(network(last, memory._replace(**{name: empty})).logits, whole.logits[-1], atol=1e-4)


@pytest.mark.parametrize("games", [1, 3])
def test_batch_normalisation_uses_the_steps_own_statistics_and_its_gradient_passes_through_them(games):
    torch.manual_seed(0)
    block, x = ConvBlock(2, 3, 3, 1).double(), torch.rand(games, 2, 6, 6, dtype=torch.float64) * 50
    sums = block.conv(x)
    mean, variance = sums.mean((0, 2, 3), keepdim=True), sums.var((0, 2, 3), correction=0, keepdim=True)
    ours, plain, dy = block(x), ((sums - mean) / (variance + 1e-5).sqrt()).relu(), torch.randn_like(sums)
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(*(torch.autograd.grad(y, block.conv.weight, dy) for y in (ours, plain)))
    assert not block.mean.any()
    block(x, track=True)
    torch.testing.assert_close(block.mean, 0.1 * mean.flatten())
    running = (sums - block.mean[:, None, None]) / (block.variance[:, None, None] + 1e-5).sqrt()
    torch.testing.assert_close(block.eval()(x), running.relu())


def test_a_key_is_one_positions_channels(inputs):
    network, seen = make(), []
    network.vision.above[-1].register_forward_hook(lambda _module, _inputs, output: seen.append(output))
    keys = run(network, inputs).keys
    assert torch.equal(keys[1, 2, 3 * 5 + 4], torch.cat([seen[1][2, :, 3, 4], spatial_basis(ATARI)[3 * 5 + 4]]))


def test_attention_by_its_formula(inputs):
    outputs = run(make(), inputs)
    query, keys = outputs.queries[1, 0, 2], outputs.keys[1, 0]
    torch.testing.assert_close(outputs.maps[1, 0, 2], (keys @ query / 320**0.5).softmax(0))


def test_masked_heads_are_exactly_zero_and_cannot_affect_the_output(inputs):
    network, counts = make(), COUNTS.clamp(max=2)
    before = run(network, inputs._replace(counts=counts))
    assert not before.maps[:, :, 2:].any()
    assert not before.queries[:, :, 2:].any()
    assert not before.maps[counts == 1][:, 1].any()
    with torch.no_grad():
        heads = network.heads
        for unused in (heads.query.weight[640:], heads.query.bias[640:], heads.query_shift[2:], heads.to_gates[2:]):
            unused.normal_()
    assert torch.equal(run(network, inputs._replace(counts=counts)).logits, before.logits)


def test_dtda_at_its_maximum_is_tda(inputs):
    dtda, tda = make(), make(agent="tda")
    assert {key.split(".")[0] for key in tda.load_state_dict(dtda.state_dict(), strict=False).unexpected_keys} == {
        "head_policy"
    }
    gumbel = torch.zeros(B, A + 4)
    gumbel[:, -1] = 100
    first = Inputs(*(part[0] for part in inputs))
    ours, theirs = (network(first, network.empty_memory(B)) for network in (dtda, tda))
    assert torch.equal(draw(ours, gumbel), draw(theirs, gumbel))
    assert torch.equal(ours.logits, theirs.logits)
    assert draw(theirs, -gumbel)[1].tolist() == [4] * B


@pytest.mark.parametrize("feed_queries", [False, True])
@torch.no_grad()
def test_skipping_heads_equals_masking_them_and_costs_only_those_in_use(inputs, feed_queries):
    network = make(feed_queries=feed_queries)
    network.heads.answer_mean.normal_()
    masked = run(network, inputs)
    masked.answers[torch.arange(4) >= COUNTS[..., None]] = 0
    torch.testing.assert_close(run(network, inputs, skip_unused=True), masked, atol=1e-4, rtol=0)

    def operations(counts):
        with FlopCounterMode(display=False) as counter:
            network.heads.skipping_unused(masked.memory.hidden, masked.keys[0], torch.tensor(counts))
        return counter.get_total_flops()

    one_head = 2 * (
        128 * 320 + 2 * 40 * 320 + (640 if feed_queries else 320) * 1024
    )  # query layer, attention, LSTM input
    assert operations([1, 4, 2, 2]) - operations([1, 1, 1, 1]) == (3 + 1 + 1) * one_head


@pytest.mark.parametrize("feed_queries", [False, True])
@pytest.mark.parametrize("centre_answers", [False, True])
def test_what_reaches_the_lstm_by_its_formula(feed_queries, centre_answers):
    heads = make(feed_queries=feed_queries, centre_answers=centre_answers).heads
    heads.recentre(torch.full((T, B, 4, 320), 5.0))  # a tenth of the way
    attended = heads(torch.randn(1, 256), torch.randn(1, 40, 320), torch.tensor([2]))
    answers = attended.answers[0] - (0.5 if centre_answers else 0)
    fed = torch.cat([attended.queries[0], answers], 1) if feed_queries else answers
    torch.testing.assert_close(attended.gates[0], fed[0] @ heads.to_gates[0] + fed[1] @ heads.to_gates[1])


def test_the_action_enters_one_hot(inputs):
    network, seen = make(), []
    network.from_last_step.register_forward_hook(lambda _module, given, _output: seen.append(given[0]))
    run(network, inputs)
    assert torch.equal(torch.stack(seen), torch.cat([inputs.r_tm1[..., None], torch.eye(A)[inputs.a_tm1]], -1))


def test_a_marked_cell_lights_the_pixels_that_it_sees():
    assert receptive_field() == (92, 16)
    assert (centres(ATARI)[0][0], centres(ATARI)[1][4]) == (2 + 45.5, 1 + 45.5 + 64)
    vision = make().vision.eval()
    pixels = torch.rand(1, 1, 206, 158, requires_grad=True)
    torch.nn.Sequential(*vision.below, *vision.above)(pixels)[0, :, 6, 1].sum().backward()
    seen = np.pad(pixels.grad[0, 0].numpy(), [(2, 2), (1, 1)]) != 0
    lit = spread(np.eye(40)[6 * 5 + 1], ATARI)
    for axis in (0, 1):
        np.testing.assert_array_equal((lit > 0).any(axis), seen.any(axis))
    assert np.average(np.arange(210), weights=lit.sum(1)) == pytest.approx(centres(ATARI)[0][6])
