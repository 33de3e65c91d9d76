"""vllm_25279.py racy|fixed: the shape of a model runner under asynchronous scheduling.

A worker updates the batch's pinned tables, uploads them and runs a step. An output thread waits
for the step's result, and the worker does not wait for that thread.
"""

import queue
import sys
import threading

import torch

fixed = sys.argv[1] == "fixed"


class Runner:
    def __init__(self):
        self.block_table = torch.zeros(1, dtype=torch.int64, pin_memory=True)
        self.token = torch.zeros(1, dtype=torch.int64, pin_memory=True)
        self.cache = torch.arange(0, 400, 100, device="cuda")
        self.inputs_prepared = torch.cuda.Event()
        self.output_stream = torch.cuda.Stream()

    def execute(self, block, token):
        if fixed:
            self.inputs_prepared.synchronize()
        self.block_table.numpy()[0] = block  # block table: later

        # This wait protects the token, and comes too late for the block table.
        self.inputs_prepared.synchronize()
        self.token[0] = token
        blocks = self.block_table.cuda(non_blocking=True)  # block table: earlier
        tokens = self.token.cuda(non_blocking=True)
        self.inputs_prepared.record()

        sampled = self.cache[blocks] + tokens
        self.output_stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.output_stream):
            return sampled, sampled.to("cpu", non_blocking=True), self.output_stream.record_event()


def deliver(steps, answers):
    while step := steps.get():
        _, on_host, copied = step
        copied.synchronize()
        answers.append(on_host.item())


runner, steps, answers = Runner(), queue.Queue(), []
output = threading.Thread(target=deliver, args=[steps, answers])
output.start()
for request in 1, 2, 3:
    steps.put(runner.execute(block=request, token=request))
steps.put(None)
output.join()
print(answers)
