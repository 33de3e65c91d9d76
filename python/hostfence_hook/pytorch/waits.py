"""The operators whose GPU kernels make the host wait for their stream.

A wait that is missing here is a false alarm, and one too many can hide a race. Waits in composite
operators need no entry, because those reach `item` or one of these through the dispatcher.
"""

from collections.abc import Callable

import torch

from .invocation import Arguments, Invocation, tensors_in

_Condition = Callable[[Arguments], bool]


def _always(_: Arguments) -> bool:
    return True


def _has_mask(arguments: Arguments) -> bool:
    return any(
        index.dtype in (torch.bool, torch.uint8) for index in tensors_in(arguments["indices"])
    )


def _puts_through_mask(arguments: Arguments) -> bool:
    # One value from the CPU under one mask becomes a masked fill, which needs no count.
    values = arguments["values"]
    is_fill = values.is_cpu and values.numel() == 1 and not arguments.get("accumulate")
    return _has_mask(arguments) and not (
        is_fill and len(list(tensors_in(arguments["indices"]))) == 1
    )


def _sorts_to_search(arguments: Arguments) -> bool:
    # A short list is searched directly. A long one is first made unique, which needs a count.
    elements, wanted = arguments.get("elements"), arguments.get("test_elements")
    if elements is None or wanted is None or arguments.get("assume_unique"):
        return False
    return elements.numel() > 0 and wanted.numel() >= int(10 * elements.numel() ** 0.145)


def _reads_on_host(name: str) -> _Condition:
    return lambda arguments: any(tensor.is_cuda for tensor in tensors_in(arguments.get(name)))


_CONDITIONS: dict[str, _Condition] = {
    **dict.fromkeys(["nonzero", "masked_select", "equal", "bincount"], _always),
    **dict.fromkeys(["_unique", "_unique2", "unique_dim", "unique_consecutive"], _always),
    **dict.fromkeys(["unique_dim_consecutive", "_ctc_loss", "_ctc_loss_backward"], _always),
    **dict.fromkeys(["_linalg_eigh", "_linalg_eigvals", "linalg_eig", "_linalg_svd"], _always),
    **dict.fromkeys(["linalg_lstsq", "cholesky", "cholesky_inverse"], _always),
    "index": _has_mask,
    "_index_put_impl_": _puts_through_mask,
    "repeat_interleave": lambda arguments: arguments.get("output_size") is None,
    "histc": lambda arguments: arguments.get("min", 0) == arguments.get("max", 0),
    "isin": _sorts_to_search,
    "segment_reduce": lambda arguments: (
        arguments.get("lengths") is not None and not arguments.get("unsafe")
    ),
    "normal": _reads_on_host("std"),
    "index_fill_": _reads_on_host("value"),
    "masked_fill_": _reads_on_host("value"),
}


def wait_as_kernels_do(invocation: Invocation) -> bool:
    """Returns whether it has waited."""
    condition = _CONDITIONS.get(invocation.operator.family)
    if condition is None or not condition(invocation.arguments):
        return False
    torch.cuda.current_stream(invocation.device).synchronize()
    return True
