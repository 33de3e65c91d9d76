"""pytorch_handler.py WORKLOAD PERIODS: PyTorch's stream sanitizer, on a workload.h file."""

import json
import sys
import time
from functools import partial
from pathlib import Path

from torch.cuda._sanitizer import EventHandler

HOST = 0


def call_for(handler: EventHandler, line: str) -> partial:
    op, *words = line.split()
    stream, number, *ranges = map(int, words)
    if op == "record":
        return partial(handler._handle_event_record, number, stream)
    if op == "wait" and stream == HOST:
        return partial(handler._handle_event_synchronization, number)
    if op == "wait":
        return partial(handler._handle_event_wait, number, stream)
    # It knows a tensor by its address alone, so a range is all of its buffer.
    modes = list(zip(ranges[0::4], ranges[1::4], strict=True))
    reads = {buffer for is_write, buffer in modes if not is_write}
    writes = {buffer for is_write, buffer in modes if is_write}
    names = {buffer: ["self"] for buffer in reads | writes}
    return partial(handler._handle_kernel_launch, stream, reads, writes, writes, "mm", names)


def main(path: str, periods: int) -> None:
    handler = EventHandler()
    calls = [call_for(handler, line) for line in Path(path).read_text().splitlines()[1:]]
    found_race = False
    start = time.perf_counter()
    for _ in range(periods):
        for call in calls:
            if call():
                found_race = True
    seconds = (time.perf_counter() - start) / (periods * len(calls))
    print(json.dumps({"secondsAnEvent": seconds, "foundRace": found_race}))


main(sys.argv[1], int(sys.argv[2]))
