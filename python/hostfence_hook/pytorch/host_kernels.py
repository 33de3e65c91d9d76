"""Calls an operator's CPU kernel, and bridges where that differs from the GPU's."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .generators import stand_in_for
from .invocation import Arguments, Invocation, Operator, map_tensors, tensors_in

_Kernel = Callable[..., Any]


class Outcome(NamedTuple):
    arguments: Arguments  # These are the tensors that the kernel was given, as it has left them.
    results: Any


def _widening_softmax(original: _Kernel, self: Tensor, dim: int, half_to_float: bool) -> Any:
    return original(self.float() if half_to_float else self, dim, False)


def _narrowing_softmax_backward(
    original: _Kernel, grad_output: Tensor, output: Tensor, dim: int, input_dtype: torch.dtype
) -> Any:
    return original(grad_output, output, dim, grad_output.dtype).to(input_dtype)


def _widening_product(original: _Kernel, out_dtype: torch.dtype, **arguments: Any) -> Any:
    wide = _mapped(arguments, lambda tensor: tensor.to(out_dtype))
    return original.overloadpacket.default(**wide)  # type: ignore[attr-defined]


def _dropout(
    _: _Kernel,
    input: Tensor,
    p: float,
    train: bool | None,
    generator: torch.Generator | None = None,
) -> Any:
    """The CPU's own kernel takes no generator."""
    kept = 1.0 if train is False else 1 - p
    mask = torch.empty(input.shape, dtype=torch.bool, device=input.device)
    mask.bernoulli_(kept, generator=generator)
    return input * mask * (1 / kept if kept > 0 else 0.0), mask


_BRIDGES: dict[str, _Kernel] = {
    "aten::_softmax": _widening_softmax,
    "aten::_log_softmax": _widening_softmax,
    "aten::_softmax_backward_data": _narrowing_softmax_backward,
    "aten::_log_softmax_backward_data": _narrowing_softmax_backward,
    "aten::native_dropout": _dropout,
    **{f"aten::{name}.dtype": _widening_product for name in ("mm", "bmm", "addmm", "baddbmm")},
}
_WIDER = {
    torch.float16: torch.float32,
    torch.bfloat16: torch.float32,
    torch.float8_e4m3fn: torch.float32,
    torch.float8_e5m2: torch.float32,
    torch.complex32: torch.complex64,
}


def exists_for(name: str, gpu_key: str) -> bool:
    key = gpu_key.replace("CUDA", "CPU")
    return torch._C._dispatch_has_computed_kernel_for_dispatch_key(name, key) or name in _BRIDGES


def compute(invocation: Invocation, views: Arguments) -> Outcome:
    operator = invocation.operator
    # A kernel may resize a tensor that takes its result, and a view cannot be resized.
    arguments = {
        name: map_tensors(value, Tensor.clone) if name in operator.outs else value
        for name, value in views.items()
    }
    is_random = "generator" in operator.parameters or operator.family == "native_dropout"
    given = arguments.pop("generator", None)
    with stand_in_for(given, invocation.device) if is_random else nullcontext() as generator:
        if generator:
            arguments["generator"] = generator
        try:
            return _call(operator, arguments, "cpu")
        except RuntimeError as error:
            tensors = tensors_in(list(arguments.values()))
            narrow = next((tensor.dtype for tensor in tensors if tensor.dtype in _WIDER), None)
            if narrow is None or not _is_about_type(error):
                raise
        return _call_widened(operator, arguments, narrow)


def foresee(invocation: Invocation) -> Outcome:
    """Gives tensors of the right shapes for a captured call, whose inputs mean nothing yet."""

    def call_on(device: str, make: Callable[..., Tensor]) -> Outcome:
        arguments = _mapped(
            {**invocation.arguments, "generator": None},
            lambda tensor: make(tensor, device=device) if tensor.is_cuda else tensor,
        )
        del arguments["generator"]
        return _call(invocation.operator, arguments, device)

    try:
        return call_on("meta", torch.empty_like)
    except NotImplementedError:
        with torch.random.fork_rng(devices=[]):
            return call_on("cpu", torch.zeros_like)


def _mapped(arguments: Arguments, change: Callable[[Tensor], Tensor]) -> Arguments:
    return {name: map_tensors(value, change) for name, value in arguments.items()}


def _call(operator: Operator, arguments: Arguments, device: str) -> Outcome:
    if "device" in arguments:
        arguments = {**arguments, "device": torch.device(device)}
    bridge = _BRIDGES.get(operator.name)
    results = bridge(operator.call, **arguments) if bridge else operator.call(**arguments)
    return Outcome(arguments, results)


def _is_about_type(error: RuntimeError) -> bool:
    return any(sign in str(error) for sign in ("not implemented for", "Unsupported dtype"))


def _call_widened(operator: Operator, arguments: Arguments, narrow: torch.dtype) -> Outcome:
    """The CPU lacks many kernels for the narrow types that GPUs have."""
    wide = _mapped(arguments, lambda tensor: tensor.to(_WIDER.get(tensor.dtype, tensor.dtype)))
    outcome = _call(operator, wide, "cpu")
    given = set(map(id, tensors_in(list(wide.values()))))
    narrower = {_WIDER[narrow]: narrow}
    if narrow in (torch.float16, torch.complex32):
        narrower = {torch.float32: torch.float16, torch.complex64: torch.complex32}

    def narrowed(result: Tensor) -> Tensor:
        return (
            result if id(result) in given else result.to(narrower.get(result.dtype, result.dtype))
        )

    return Outcome(outcome.arguments, map_tensors(outcome.results, narrowed))
