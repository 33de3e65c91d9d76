"""An operator, and what one call of it reads and writes."""

import copy
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from .. import native

Arguments = dict[str, Any]

IS_HIP = torch.version.hip is not None

# These operators choose the elements of one argument through indices or a mask.
_INDEXED = {
    **dict.fromkeys(["index", "index_select", "gather", "take", "masked_select"], "self"),
    **dict.fromkeys(["_index_put_impl_", "index_add_", "index_copy_", "index_fill_"], "self"),
    **dict.fromkeys(["index_reduce_", "put_", "masked_fill_", "masked_scatter_"], "self"),
    **dict.fromkeys(["scatter_", "scatter_add_", "scatter_reduce_", "embedding_renorm_"], "self"),
    **dict.fromkeys(["_embedding_bag", "_embedding_bag_forward_only"], "weight"),
}


class Operator:
    """One overload. All of them are made at each import of PyTorch, so most facts come later."""

    def __init__(self, name: str, key: str) -> None:
        self.name = name
        self.family, _, overload = name.removeprefix("aten::").partition(".")
        self.call = getattr(getattr(torch.ops.aten, self.family), overload or "default")
        self.is_view = self.call.is_view or torch.Tag.inplace_view in self.call.tags
        self.original = torch.library.get_kernel(name, key)

    @cached_property
    def parameters(self) -> dict[str, Any]:
        return {parameter.name: parameter for parameter in self.call._schema.arguments}

    @cached_property
    def outs(self) -> frozenset[str]:
        """The parameters that only take results, and that the operator may resize."""
        return frozenset(name for name, parameter in self.parameters.items() if parameter.is_out)

    @cached_property
    def updated(self) -> frozenset[str]:
        written = {name for name, parameter in self.parameters.items() if parameter.is_write}
        return frozenset(written - self.outs)

    @cached_property
    def tensor_parameters(self) -> frozenset[str]:
        return frozenset(
            name for name, parameter in self.parameters.items() if str(parameter.type) == "Tensor"
        )


def map_tensors(value: Any, change: Callable[[Tensor], Any]) -> Any:
    if isinstance(value, Tensor):
        return change(value)
    if isinstance(value, list | tuple):
        return type(value)(map_tensors(item, change) for item in value)
    return value


def tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        yield from (tensor for item in value for tensor in tensors_in(item))


def _tensors_by_name(arguments: Arguments) -> list[tuple[str, Tensor]]:
    return [(name, tensor) for name, value in arguments.items() for tensor in tensors_in(value)]


def _as_tensor(number: complex, peer: Tensor | None) -> Tensor:
    """The dispatcher unwraps a number that stands for a tensor, and Python cannot wrap it again.

    This gives a tensor that leads to the same type of result, with as little rounding as it can.
    """
    widest = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}
    exact = torch.tensor(number, dtype=widest[type(number)], device="cpu")
    wanted = exact.dtype if peer is None else torch.result_type(peer, number)
    return exact if peer is None or torch.result_type(peer, exact) == wanted else exact.to(wanted)


class Invocation:
    """One call of an operator on the current stream. `arguments` lacks some that have defaults."""

    def __init__(self, operator: Operator, given: tuple[Any, ...], keywords: Arguments) -> None:
        self.operator = operator
        self.arguments = dict(zip(operator.parameters, given, strict=False), **keywords)
        for name in operator.tensor_parameters:
            if isinstance(number := self.arguments.get(name), int | float | complex):
                self.arguments[name] = _as_tensor(number, next(tensors_in(given), None))

        self.tensors = _tensors_by_name(self.arguments)
        on_device = (tensor.device for _, tensor in self.tensors if tensor.is_cuda)
        index = (next(on_device, None) or self.arguments["device"]).index
        index = torch.cuda.current_device() if index is None else index
        self.device = torch.device("cuda", index)
        self._stream = native.Stream(IS_HIP, index, torch._C._cuda_getCurrentRawStream(index))

    def with_arguments(self, arguments: Arguments) -> "Invocation":
        other = copy.copy(self)
        other.arguments, other.tensors = arguments, _tensors_by_name(arguments)
        return other

    def call_original(self, keys: torch._C.DispatchKeySet) -> Any:
        return self.operator.original.call_boxed(keys, **self.arguments)

    def updates(self, name: str) -> bool:
        # Batch normalization's schema does not say that training writes the running statistics.
        is_statistic = name.startswith("running_") and "backward" not in self.operator.family
        return name in self.operator.updated or (
            is_statistic and self.arguments.get("training", False)
        )

    def declare_inputs(self, step: native.Step) -> bool:
        """Returns whether the stream is being captured."""
        inputs = (
            self._operand(name, tensor, self.updates(name))
            for name, tensor in self.tensors
            if name not in self.operator.outs and _is_on_device(tensor)
        )
        return native.submit(self._stream, step, self.operator.name, inputs)

    def declare_results(
        self, results: Any, has_waited: bool, replay: Callable[[], None] | None = None
    ) -> None:
        """A wait inside the operator has retired its inputs, but it updates them after that."""
        named = {
            id(tensor): (name, tensor)
            for name, tensor in self.tensors
            if name in self.operator.outs or (has_waited and self.updates(name))
        }
        given = {id(tensor) for _, tensor in self.tensors}
        fresh = [
            ("the result", tensor) for tensor in tensors_in(results) if id(tensor) not in given
        ]
        written = [
            self._operand(name, tensor, True)
            for name, tensor in (*named.values(), *fresh)
            if _is_on_device(tensor)
        ]
        if written or replay:
            native.submit(self._stream, native.Step.RESULTS, self.operator.name, written, replay)

    def _operand(self, name: str, tensor: Tensor, is_written: bool) -> native.Operand:
        tensor = elements_of(tensor)
        is_indexed = _INDEXED.get(self.operator.family) == name
        address, size = tensor.data_ptr(), tensor.element_size()
        return native.Operand(
            name, address, size, tensor.shape, tensor.stride(), is_written, is_indexed
        )


def is_plain(tensor: Tensor) -> bool:
    return tensor.layout == torch.strided and not tensor.is_quantized


def elements_of(tensor: Tensor) -> Tensor:
    """A nested tensor has no shape of its own. Its parts lie in one flat buffer."""
    return tensor.values() if tensor.is_nested else tensor


def nested_like(nested: Tensor, elements: Tensor) -> Tensor:
    parts = nested._nested_tensor_size(), nested._nested_tensor_strides()
    return torch._nested_view_from_buffer(elements, *parts, nested._nested_tensor_storage_offsets())


def _is_on_device(tensor: Tensor) -> bool:
    return tensor.is_cuda and is_plain(tensor)
