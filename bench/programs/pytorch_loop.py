"""pytorch_loop.py STEPS [racy]: prints the seconds that a step of a small inference loop takes."""

import sys
import time

import torch

steps, is_racy = int(sys.argv[1]), len(sys.argv) > 2
layers = [module for _ in range(4) for module in (torch.nn.Linear(64, 64), torch.nn.ReLU())]
model = torch.nn.Sequential(*layers).cuda()
staging = torch.zeros(8, 64, pin_memory=True)
sent = torch.cuda.Event()


@torch.no_grad()
def run(count: int) -> float:
    start = time.perf_counter()
    for step in range(count):
        if not is_racy:
            sent.synchronize()
        staging.fill_(step)
        batch = staging.to("cuda", non_blocking=True)
        if is_racy:
            staging.fill_(-1)
        sent.record()
        model(batch)
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / count


print(min(run(steps) for _ in range(5)))
