"""torch_load.py save|load FILE: a model of 1 GiB in a safetensors file, as engines load one."""

import json
import resource
import sys

import torch
from safetensors.torch import load_file, save_file

SIZES = [8 << 20] * 24 + [1 << 18] * 255 + [1 << 10] * 256


def peak_mib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


if sys.argv[1] == "save":
    save_file({str(i): torch.full([size], float(i)) for i, size in enumerate(SIZES)}, sys.argv[2])
else:
    torch.ones(1).cuda()
    idle = peak_mib()
    weights = load_file(sys.argv[2], device="cuda")
    torch.cuda.synchronize()
    growth = peak_mib() - idle
    wrong = sum(tensor[-1].item() != int(name) for name, tensor in weights.items())
    print(json.dumps({"tensors": len(weights), "wrong": wrong, "growthMiB": growth}))
