"""torch_samples.py values|waits: runs the samples that PyTorch ships for testing its operators.

`values` lists the operators whose results differ from the CPU's. `waits` lists those that make the
host wait for the stream, and those that do not.
"""

import json
import re
import sys
import warnings
from contextlib import suppress
from itertools import islice
from unittest import TestCase
from unittest.mock import Mock

import torch
from torch.utils._pytree import tree_map

# The samples' module imports this package only for the base class of its tests.
sys.modules["expecttest"] = Mock(TestCase=TestCase)
from torch.testing._internal.common_methods_invocations import op_db  # noqa: E402

warnings.simplefilter("ignore")
SAMPLES_OF_EACH = 6
# These have no dense kernel for the CPU or no defined values, or their samples cannot be moved.
LEFT_OUT = re.compile(
    r"sparse|jiterator|_flash_|_efficient_|_scaled_mm|cudnn|empty|partial_views|tensor_split"
)
# PyTorch's own launches of these need parts of NVIDIA's libraries that a virtual runtime lacks.
IN_LIBRARIES = re.compile(
    r"linalg|fft|stft|dot|mv$|matmul|cholesky|^lu|qr|svd|solve|inverse|det$|inner|pca|geqrf|_exp$"
    r"|norm.nuc"
)


def moved(value, device):
    def move(item):
        if isinstance(item, torch.Tensor):
            return item.to(device)
        return device if isinstance(item, str | torch.device) and str(item) == "cpu" else item

    return tree_map(move, value)


def samples():
    for operator in op_db:
        name = operator.full_name
        types = operator.supported_dtypes("cpu") & operator.supported_dtypes("cuda")
        dtype = next((each for each in (torch.float32, torch.int64) if each in types), None)
        if dtype is None or LEFT_OUT.search(name):
            continue
        for sample in islice(operator.sample_inputs("cpu", dtype), SAMPLES_OF_EACH):
            yield name, operator, ((sample.input, *sample.args), sample.kwargs)


def call(operator, arguments):
    torch.manual_seed(0)
    return operator(*arguments[0], **arguments[1])


def values():
    checked, wrong = 0, {}
    for name, operator, arguments in samples():
        on_gpu = moved(arguments, "cuda")
        expected = call(operator, arguments)
        try:
            actual = moved(call(operator, on_gpu), "cpu")
            torch.testing.assert_close(actual, expected, equal_nan=True, atol=1e-4, rtol=1e-4)
            checked += 1
        except Exception as error:
            wrong[name] = repr(error)[:150]
    return {"checked": checked, "wrong": list(wrong.items())}


def waits():
    waiting, not_waiting = set(), set()
    torch.backends.cudnn.set_flags(False)
    source, target = torch.zeros(1, device="cuda"), torch.zeros(1).pin_memory()
    for name, operator, arguments in samples():
        if IN_LIBRARIES.search(name):
            continue
        on_gpu = moved(arguments, "cuda")
        target.copy_(source, non_blocking=True)
        before = torch.cuda.current_stream().record_event()
        # With its kernels skipped, an operator may refuse its own partial results.
        with suppress(RuntimeError, IndexError, ValueError):
            call(operator, on_gpu)
        # The first query of pending work fails, so one that succeeds shows a wait.
        (waiting if before.query() else not_waiting).add(name)
        torch.cuda.synchronize()
    return {"waiting": sorted(waiting), "notWaiting": sorted(not_waiting - waiting)}


print(json.dumps(globals()[sys.argv[1]]()))
