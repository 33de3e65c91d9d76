"""Gives autograd's threads the frames of the line that called `backward`."""

import sys
import threading
from traceback import walk_stack

import torch

from .. import native

_of_thread = threading.local()


def borrow_frames_of_backward() -> None:
    task = torch._C._current_graph_task_id()
    if task == -1 or getattr(_of_thread, "task", None) == task:
        return
    _of_thread.task = task
    if not torch._C._get_thread_name().startswith("pt_autograd"):
        return
    waiting = [
        frame
        for frame in sys._current_frames().values()
        if frame.f_code.co_name == "_engine_run_backward"
    ]
    # Of several callers, none is known to be the one.
    frames = walk_stack(waiting[0]) if len(waiting) == 1 else ()
    native.lend_frames(
        f"{frame.f_code.co_name} at {frame.f_code.co_filename}:{line}" for frame, line in frames
    )
