"""CPU tensors on the memory of the virtual device, which is the host's own."""

from collections.abc import Callable

import torch
from torch import Tensor

from .. import native
from .invocation import IS_HIP, Arguments, map_tensors, nested_like

_CPU = torch.device("cpu")


class HostViews:
    """A view owns nothing. Those of one storage share one, so that kernels see how they overlap."""

    def __init__(self) -> None:
        self._storages: dict[int, torch.UntypedStorage] = {}

    def of(self, tensor: Tensor) -> Tensor:
        if not tensor.is_cuda:
            return tensor
        if tensor.is_nested:
            return nested_like(tensor, self.of(tensor.values()))
        if tensor.numel() == 0:
            return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype)
        storage = tensor.untyped_storage()
        address = storage.data_ptr()
        if address not in self._storages:
            self._storages[address] = torch._C._construct_storage_from_data_pointer(
                native.device_address(IS_HIP, address), _CPU, storage.nbytes()
            )
        view = torch.empty(0, dtype=tensor.dtype)
        view.set_(self._storages[address], tensor.storage_offset(), tensor.shape, tensor.stride())
        if tensor.is_conj():
            torch._C._set_conj(view, True)
        if tensor.is_neg():
            torch._C._set_neg(view, True)
        return view

    def of_all(
        self, arguments: Arguments, on_cpu: Callable[[Tensor], Tensor] | None = None
    ) -> Arguments:
        """`on_cpu` is applied to each tensor that is on the CPU already."""

        def view_of(tensor: Tensor) -> Tensor:
            return on_cpu(tensor) if on_cpu and tensor.is_cpu else self.of(tensor)

        return {name: map_tensors(value, view_of) for name, value in arguments.items()}
