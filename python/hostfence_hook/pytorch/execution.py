"""The ways in which an operator is carried out: by its own kernels, or by the CPU's."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._C import DispatchKey, DispatchKeySet

from ..native import Step
from . import host_kernels
from .backward_frames import borrow_frames_of_backward
from .host_kernels import Outcome
from .host_views import HostViews
from .invocation import (
    Arguments,
    Invocation,
    Operator,
    elements_of,
    is_plain,
    map_tensors,
    nested_like,
    tensors_in,
)
from .waits import wait_as_kernels_do

Way = Callable[[Invocation, DispatchKeySet], Any]

# The program's call has been through these layers, and the CPU's kernel must not go through again.
_LAYERS_ABOVE = (
    DispatchKeySet(DispatchKey.AutogradFunctionality)
    .add(DispatchKey.ADInplaceOrView)
    .add(DispatchKey.AutocastCPU)
    .add(DispatchKey.AutocastCUDA)
    .add(DispatchKey.Python)
)
# A GPU's kernel takes these arguments from the CPU too.
_MAY_BE_ON_CPU = frozenset({"input_lengths", "target_lengths", "scalars"})


def dispatch(
    way: Way, operator: Operator, keys: DispatchKeySet, /, *given: Any, **named: Any
) -> Any:
    borrow_frames_of_backward()
    if operator.family == "copy_":
        return _copy(way, operator, keys, *given)
    return way(Invocation(operator, given, named), keys)


def launch(invocation: Invocation, keys: DispatchKeySet) -> Any:
    """Declares the operands of the operator's own kernels, which a virtual runtime skips."""
    invocation.declare_inputs(Step.BEFORE_KERNELS)
    # The original is called with Python's lock held, so its wait would stop all other threads.
    has_waited = wait_as_kernels_do(invocation)
    results = invocation.call_original(keys)
    invocation.declare_results(results, has_waited)
    return results


def run_on_host(invocation: Invocation, keys: DispatchKeySet) -> Any:
    """Computes the results at once, in the device's memory. To the checker they stay pending."""
    invocation = _with_indices_uploaded(invocation)
    if not _is_on_one_device(invocation):
        return invocation.call_original(keys)  # That knows which error to raise, if any.

    with torch._C._ExcludeDispatchKeyGuard(_LAYERS_ABOVE):
        is_captured = invocation.declare_inputs(Step.BEFORE_RUNNING_ON_HOST)
        has_waited = wait_as_kernels_do(invocation)
        if is_captured:
            return _capture(invocation)

        outcome = host_kernels.compute(invocation, HostViews().of_all(invocation.arguments))
        if all(map(is_plain, tensors_in(outcome.results))):
            results = _make_room(invocation, outcome)
            _store(_host_targets(invocation, results), _outputs(invocation, outcome))
            invocation.declare_results(results, has_waited)
            return results
    return invocation.call_original(keys)


def _capture(invocation: Invocation) -> Any:
    """A graph keeps addresses and no tensors, so PyTorch reuses its memory as it does on a GPU."""
    results = _make_room(invocation, host_kernels.foresee(invocation))
    targets = _host_targets(invocation, results)
    arguments = HostViews().of_all(invocation.arguments, on_cpu=Tensor.clone)
    replayed = invocation.with_arguments(arguments)

    def replay() -> None:
        with torch._C.DisableTorchFunction(), torch._C._ExcludeDispatchKeyGuard(_LAYERS_ABOVE):
            _store(targets, _outputs(replayed, host_kernels.compute(replayed, arguments)))

    invocation.declare_results(results, has_waited=False, replay=replay)
    return results


def _with_indices_uploaded(invocation: Invocation) -> Invocation:
    """PyTorch uploads such indices with a blocking copy, and the program may rely on that wait."""
    indices = invocation.arguments.get("indices")
    if not isinstance(indices, list) or not any(index.is_cpu for index in tensors_in(indices)):
        return invocation
    uploaded = map_tensors(indices, lambda index: index.to(invocation.device))
    return invocation.with_arguments({**invocation.arguments, "indices": uploaded})


def _is_on_one_device(invocation: Invocation) -> bool:
    operator = invocation.operator

    def is_allowed_on_cpu(name: str, tensor: Tensor) -> bool:
        is_scalar = tensor.dim() == 0 and name not in operator.outs and name not in operator.updated
        return tensor.is_cpu and (is_scalar or name in _MAY_BE_ON_CPU)

    return all(
        tensor.device == invocation.device or is_allowed_on_cpu(name, tensor)
        for name, tensor in invocation.tensors
    )


def _written(invocation: Invocation, arguments: Arguments) -> list[Tensor]:
    names = (
        name for name in arguments if name in invocation.operator.outs or invocation.updates(name)
    )
    return [tensor for name in names for tensor in tensors_in(arguments[name])]


def _outputs(invocation: Invocation, outcome: Outcome) -> list[Tensor]:
    """Lists all that a call writes, in an order that is the same on the host and the device."""
    written = _written(invocation, outcome.arguments)
    known = set(map(id, written))
    return written + [tensor for tensor in tensors_in(outcome.results) if id(tensor) not in known]


def _make_room(invocation: Invocation, outcome: Outcome) -> Any:
    """Gives the results on the device, which have the outcome's shapes and not yet its values."""
    originals = {}
    theirs, ours = (_written(invocation, side.arguments) for side in (invocation, outcome))
    for original, stand_in in zip(theirs, ours, strict=True):
        originals[id(stand_in)] = original
        if original.shape != stand_in.shape:
            original.resize_(stand_in.shape)

    def on_device(result: Tensor) -> Tensor:
        if id(result) in originals:
            return originals[id(result)]
        room = torch.empty_like(elements_of(result), device=invocation.device)
        return nested_like(result, room) if result.is_nested else room

    return map_tensors(outcome.results, on_device)


def _host_targets(invocation: Invocation, results: Any) -> list[Tensor]:
    return list(map(HostViews().of, _outputs(invocation, Outcome(invocation.arguments, results))))


def _store(targets: list[Tensor], values: list[Tensor]) -> None:
    for target, value in zip(targets, values, strict=True):
        if target.data_ptr() != value.data_ptr():
            elements_of(target).copy_(elements_of(value))


def _copy(
    way: Way,
    operator: Operator,
    keys: DispatchKeySet,
    target: Tensor,
    source: Any,
    non_blocking: bool = False,
) -> Any:
    """A copy of plain bytes stays with the runtime, which runs it as late as it may."""
    is_on_device = isinstance(source, Tensor) and source.is_cuda and target.is_cuda
    if is_on_device and not _have_one_form(target, source):
        if source.device == target.device:
            return way(Invocation(operator, (target, source, non_blocking), {}), keys)
        if way is run_on_host:
            return _copy_between_devices(target, source, non_blocking)
    # The CPU's slot has the same function, and this call lets go of Python's lock while it waits.
    arguments = Invocation(operator, (target, source, non_blocking), {}).arguments
    return operator.call.redispatch(DispatchKeySet(DispatchKey.CPU), **arguments)


def _copy_between_devices(target: Tensor, source: Tensor, non_blocking: bool) -> Tensor:
    packed = torch.empty(target.shape, dtype=target.dtype, device=source.device).copy_(source)
    if _have_one_form(target, packed):
        return target.copy_(packed, non_blocking)
    return target.copy_(packed.to(target.device, non_blocking=non_blocking))


def _have_one_form(target: Tensor, source: Tensor) -> bool:
    one, other = (
        (tensor.shape, tensor.dtype, tensor.is_conj(), tensor.is_neg())
        for tensor in (target, source)
    )
    return one == other and target.is_contiguous() and source.is_contiguous()
