"""Stands in PyTorch's dispatcher, in the place of each operator's GPU kernel.

A dispatch mode would be simpler, but it covers one thread, hides the waits inside composite
operators, and makes PyTorch take other paths. The kernels' place is below autograd, autocast and
the program's own modes, on every thread.
"""

import os
from pathlib import Path

import torch

from .. import native


def attach() -> None:
    is_hip = torch.version.hip is not None
    settings = native.settings(is_hip)
    if not settings.declares_operators or not (is_hip or torch.version.cuda):
        return
    if not hasattr(torch.library, "get_kernel"):
        cause = f"it needs PyTorch 2.9 or later, and this is {torch.__version__}"
        torch.cuda._lazy_call(lambda: native.drop("the hook for PyTorch's operators", cause))
        return

    if settings.runs_operators:
        # Triton links its launchers against a driver. The virtual one lies beside the hook.
        os.environ.setdefault("TRITON_LIBCUDA_PATH", str(Path(__file__).parents[3]))

    from .registration import replace_kernels

    replace_kernels(settings.runs_operators)
