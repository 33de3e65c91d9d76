"""Decides which kernels are replaced, and by what."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch._C._dynamo import eval_frame

from . import compositions, cudnn, host_kernels
from .execution import dispatch, launch, run_on_host
from .invocation import Operator

# These allocate, answer from metadata, or only make runtime calls that are followed anyway.
_LEFT_ALONE = frozenset(
    {
        "empty",
        "empty_strided",
        "_efficientzerotensor",
        "_local_scalar_dense",
        "record_stream",
        "is_set_to",
        "_fused_sdp_choice",
        "_use_cudnn_ctc_loss",
    }
)
# These have no kernel for the GPU, and yet launch some without going through the dispatcher.
_COMPOSITES = ("aten::convolution", "aten::copy_")
# Most operators on nested tensors call others on the elements. These launch kernels of their own.
_NESTED = (
    "aten::_native_multi_head_attention",
    "aten::_transformer_encoder_layer_fwd",
    "aten::bmm",
    "aten::native_layer_norm",
    "aten::to_padded_tensor",
)

# The kernels stay registered for as long as this object lives. `torch.library` would also list
# them as the program's, and then refuse the program's own.
_library = torch._C._dispatch_library("IMPL", "aten", "")


def _register(name: str, key: str, kernel: Callable[..., Any], with_keys: bool) -> None:
    def enter(*arguments: Any, **keywords: Any) -> Any:
        with torch._C.DisableTorchFunction():
            return kernel(*arguments, **keywords)

    # `torch.compile` would take these frames for the program's, and try to compile them.
    skip = eval_frame._FrameAction.SKIP
    eval_frame.set_code_exec_strategy(enter.__code__, eval_frame._FrameExecStrategy(skip, skip))
    _library.impl(name, getattr(torch._C.DispatchKey, key), enter, with_keys)


def _replace_operators(runs_on_host: bool) -> None:
    dense = {*torch._C._dispatch_get_registrations_for_dispatch_key("CUDA"), *_COMPOSITES}
    for key, names in ("CUDA", dense), ("NestedTensorCUDA", _NESTED):
        for name in names:
            if not name.startswith("aten::"):
                continue
            operator = Operator(name, key)
            if operator.family in _LEFT_ALONE or operator.is_view:
                continue
            way = run_on_host if runs_on_host and host_kernels.exists_for(name, key) else launch
            _register(name, key, partial(dispatch, way, operator), True)


def replace_kernels(runs_on_host: bool) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # PyTorch warns that a kernel is replaced.
        _replace_operators(runs_on_host)
        if not runs_on_host:
            return
        for name, composition in compositions.BY_NAME.items():
            for key in "AutogradCUDA", "CUDA":
                _register(name, key, composition, False)
    cudnn.turn_off_unseen()
