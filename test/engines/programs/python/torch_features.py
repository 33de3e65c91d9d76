"""A suite for pytest. Each test is clean, and compares the device's values with the CPU's."""

import copy
import threading

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.testing import assert_close
from torch.utils.data import DataLoader, TensorDataset


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def expect_same(compute, *values, **tolerance):
    """Gives `compute` copies of the tensors and modules, on each device in turn."""
    on_cpu, on_gpu = (
        compute(*(copy.deepcopy(value).to(device) for value in values))
        for device in ("cpu", "cuda")
    )
    assert_close(on_gpu, on_cpu, check_device=False, **tolerance)


def with_gradients(module, *inputs):
    output = module(*inputs)
    output = output[0] if isinstance(output, tuple) else output
    output.square().sum().backward()
    return output, [weight.grad for weight in module.parameters()], dict(module.named_buffers())


class Transformer(nn.Sequential):
    def __init__(self):
        layer = nn.TransformerEncoderLayer(32, 4, 64, dropout=0, batch_first=True)
        super().__init__(nn.Embedding(50, 32), nn.TransformerEncoder(layer, 2), nn.Linear(32, 50))

    def loss(self, tokens):
        return functional.cross_entropy(self(tokens[:, :-1]).mT, tokens[:, 1:])


def test_transformer_trains_and_decodes():
    def train_and_decode(model, tokens):
        optimizer, losses = torch.optim.AdamW(model.parameters(), lr=0.01), []
        for _ in range(10):
            losses.append(model.loss(tokens))
            losses[-1].backward()
            optimizer.step()
            optimizer.zero_grad()
        assert losses[-1] < losses[0] / 2
        with torch.no_grad():
            for _ in range(8):
                tokens = torch.cat([tokens, model.eval()(tokens)[:, -1:].argmax(-1)], 1)
        return losses, tokens

    expect_same(train_and_decode, Transformer(), torch.randint(50, (2, 12)), atol=1e-4, rtol=1e-4)


def test_autocast_with_a_scaler():
    model, tokens = Transformer(), torch.randint(50, (2, 12))
    exact = model.loss(tokens).item()
    optimizer, scaler = torch.optim.AdamW(model.cuda().parameters()), torch.amp.GradScaler()
    losses = []
    for _ in range(6):
        with torch.autocast("cuda"):
            assert model(tokens.cuda()).dtype == torch.float16
            losses.append(model.loss(tokens.pin_memory().cuda(non_blocking=True)))
        scaler.scale(losses[-1]).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
    assert losses[0].item() == pytest.approx(exact, rel=0.01)
    assert losses[-1] < losses[0]


def test_generate():
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 64, "intermediate_size": 64, "vocab_size": 99}
    model = LlamaForCausalLM(LlamaConfig(num_hidden_layers=2, num_attention_heads=2, **sizes))

    def generate(model, prompt):
        tokens = model.generate(prompt, max_new_tokens=12, min_new_tokens=12)
        assert tokens.shape == (1, 15)
        return tokens

    expect_same(generate, model, torch.tensor([[5, 6, 7]]))


@pytest.mark.parametrize("workers", [0, 2])
def test_pinning_data_loader(workers):
    loader = DataLoader(TensorDataset(torch.arange(64)), 4, pin_memory=True, num_workers=workers)
    batches = [batch.cuda(non_blocking=True) + 1 for (batch,) in loader]
    assert torch.cat(batches).tolist() == list(range(1, 65))


@pytest.mark.parametrize(
    ("module", "shape"),
    [
        (nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.MaxPool2d(2)), (2, 3, 8, 8)),
        (nn.Conv2d(4, 4, 3, groups=4), (2, 4, 8, 8)),
        (nn.ConvTranspose1d(3, 4, 3), (2, 3, 8)),
        (nn.LSTM(4, 6, 2, bidirectional=True), (5, 2, 4)),
        (nn.GRU(4, 6), (5, 2, 4)),
        (nn.RMSNorm(4), (5, 4)),
    ],
)
def test_layers_with_fused_kernels(module, shape):
    expect_same(with_gradients, module, torch.randn(shape), atol=1e-4, rtol=1e-4)


def test_the_switch_for_cudnn_is_the_programs():
    assert torch.backends.cudnn.enabled
    with torch.backends.cudnn.flags(enabled=False):
        assert not torch.backends.cudnn.enabled
    assert torch.backends.cudnn.enabled
    expect_same(functional.conv2d, torch.randn(1, 3, 8, 8), torch.randn(4, 3, 3, 3))


@pytest.mark.parametrize("backend", ["MATH", "FLASH_ATTENTION", "EFFICIENT_ATTENTION"])
def test_attention(backend):
    query = torch.randn(2, 4, 16, 64).half()
    expected = functional.scaled_dot_product_attention(*[query.float()] * 3, is_causal=True)
    with sdpa_kernel(getattr(SDPBackend, backend)):
        actual = functional.scaled_dot_product_attention(*[query.cuda()] * 3, is_causal=True)
    assert_close(actual.cpu(), expected.half(), atol=2e-3, rtol=2e-3)


def test_encoder_with_padding():
    def encode(model, inputs, padding):
        with torch.no_grad():
            return model(inputs, src_key_padding_mask=padding)

    padding = torch.arange(6) >= torch.tensor([[6], [3]])
    expect_same(encode, Transformer()[1].eval(), torch.randn(2, 6, 32), padding)


def test_results_whose_shapes_depend_on_values():
    def select(x):
        return x.nonzero(), x[x > 0], x.unique(), x.long().bincount(), x.repeat_interleave(x.long())

    expect_same(select, torch.tensor([3.0, 0, 1, 3]))


def test_what_vendors_libraries_would_compute():
    expect_same(lambda x: (torch.fft.rfft(x), x.inverse(), x.svd().S), torch.randn(8, 8))


def test_numbers_keep_their_types():
    def mix(x):
        return x + 1, x * 0.5, x.half() * 1e-3, 2 - x, x // 2, x.where(x > 1, 0.5), x.byte() + 255

    expect_same(mix, torch.arange(4))


def test_random_numbers_follow_the_seed():
    state = torch.cuda.get_rng_state()
    first, second = torch.rand(4, device="cuda"), torch.rand(4, device="cuda")
    assert_close([first, second], [torch.rand(4), torch.rand(4)], check_device=False)
    torch.cuda.set_rng_state(state)
    assert torch.rand(4, device="cuda").equal(first)


def test_captured_training_step():
    model, batches = nn.Linear(4, 1), torch.randn(3, 8, 4)
    on_gpu, inputs = copy.deepcopy(model).cuda(), torch.empty(8, 4, device="cuda")

    def train(model, inputs):
        model.zero_grad()
        model(inputs).square().mean().backward()
        torch.optim.SGD(model.parameters(), lr=0.1).step()

    with torch.cuda.graph(step := torch.cuda.CUDAGraph()):
        train(on_gpu, inputs)
    for batch in batches:
        train(model, batch)
        inputs.copy_(batch)
        step.replay()
    assert_close(on_gpu.weight.cpu(), model.weight)


def test_copies_between_devices():
    table = torch.arange(12.0).reshape(3, 4)
    assert_close(table.cuda(0).t().to("cuda:1", torch.float64).cpu(), table.t().double())
    with pytest.raises(RuntimeError, match="same device"):
        table.cuda(0) + table.cuda(1)


def test_operators_on_another_thread():
    sums = []
    thread = threading.Thread(target=lambda: sums.append(torch.ones(5).cuda().sum().item()))
    thread.start()
    thread.join()
    assert sums == [5]


def test_pageable_memory_is_copied_during_the_call():
    pageable, uploads = torch.empty(1024), []
    for chunk in range(3):
        uploads.append(pageable.fill_(chunk).to("cuda", non_blocking=True))
    assert pageable.copy_(uploads[1], non_blocking=True)[0] == 1
    assert [upload[0].item() for upload in uploads] == [0, 1, 2]


def test_halves_of_one_page_alternate():
    halves, sent, uploads = torch.zeros(2, 8).pin_memory(), [torch.cuda.Event() for _ in "ab"], []
    for step in range(6):
        sent[step % 2].synchronize()
        uploads.append(halves[step % 2].fill_(step).cuda(non_blocking=True))
        sent[step % 2].record()
    assert [upload[0].item() for upload in uploads] == list(range(6))


def free_a_block(_):
    torch.empty(1 << 24, device="cuda")
    torch.cuda.empty_cache()


@pytest.mark.parametrize(
    "wait",
    [
        lambda x: x[0].item(),
        lambda x: x[x > 0],
        lambda x: x[[0, 1]],
        lambda x: x.equal(x + 0),
        lambda x: x.unique(),
        str,
        free_a_block,
    ],
)
def test_implicit_wait(wait):
    staging = torch.ones(8).pin_memory()
    upload = staging.cuda(non_blocking=True)
    wait(upload)
    staging.fill_(2)
    assert upload.tolist() == [1] * 8
