"""The functions of native/attach/python/bridge.cpp, which the preloaded library has."""

import ctypes
from array import array
from collections.abc import Callable, Iterable, Sequence
from ctypes import c_char_p, c_int, c_uint64, c_void_p
from enum import IntEnum
from itertools import count
from traceback import print_exc
from typing import NamedTuple

_library = ctypes.CDLL(None)
_library.hostfence_python_device_address.restype = c_void_p
_library.hostfence_python_ended_replay.restype = c_uint64


class Settings(NamedTuple):
    checks: bool
    declares_operators: bool
    runs_operators: bool


class Step(IntEnum):
    """The moment of an operator at which its operands are declared."""

    RESULTS = 0
    BEFORE_KERNELS = 1
    BEFORE_RUNNING_ON_HOST = 2


class Stream(NamedTuple):
    is_hip: bool
    device: int
    handle: int


class Operand(NamedTuple):
    label: str
    address: int
    element_size: int
    shape: Sequence[int]
    strides: Sequence[int]
    is_written: bool
    is_indexed: bool


_RunReplay = ctypes.CFUNCTYPE(c_int, c_uint64)
_replays: dict[int, Callable[[], None]] = {}
_replay_numbers = count(1)


class _Request(ctypes.Structure):
    _fields_ = (
        ("is_hip", c_int),
        ("device", c_int),
        ("stream", c_void_p),
        ("step", c_int),
        ("name", c_char_p),
        ("words", c_void_p),
        ("word_count", c_uint64),
        ("labels", c_char_p),
        ("run_replay", _RunReplay),
        ("replay", c_uint64),
    )


def _try_replay(number: int) -> int:
    try:
        _replays[number]()
    except BaseException:
        # No exception can pass through the runtime, so the graph's launch fails instead.
        print_exc()
        return 1
    return 0


_run_replay = _RunReplay(_try_replay)


def _keep(replay: Callable[[], None]) -> int:
    while ended := _library.hostfence_python_ended_replay():
        del _replays[ended]
    number = next(_replay_numbers)
    _replays[number] = replay
    return number


def settings(is_hip: bool = False) -> Settings:
    bits = _library.hostfence_python_settings(is_hip)
    return Settings(bool(bits & 1), bool(bits & 2), bool(bits & 4))


def submit(
    stream: Stream,
    step: Step,
    name: str,
    operands: Iterable[Operand],
    replay: Callable[[], None] | None = None,
) -> bool:
    """Declares work, and returns whether the stream is being captured into a graph.

    Each launch of that graph then calls `replay`.
    """
    words, labels = array("Q"), []
    for label, address, element_size, shape, strides, is_written, is_indexed in operands:
        flags = is_written | is_indexed << 1
        words.extend((address, flags, element_size, len(shape), *shape, *strides))
        labels.append(label)
    request = _Request(
        *stream,
        step,
        name.encode(),
        *words.buffer_info(),
        "\0".join(labels).encode(),
        _run_replay,
        _keep(replay) if replay else 0,
    )
    result: int = _library.hostfence_python_submit(ctypes.byref(request))
    if result < 0:
        runtime = "HIP" if stream.is_hip else "CUDA"
        raise RuntimeError(f"{runtime} error {-result} in {name}, from hostfence's runtime")
    return result == 1


def device_address(is_hip: bool, address: int) -> int:
    """Gives the address at which the virtual device sees some memory, with no guard on it."""
    return _library.hostfence_python_device_address(is_hip, c_void_p(address)) or 0


def lend_frames(frames: Iterable[str]) -> None:
    """Makes this thread's stacks go on with `frames`."""
    _library.hostfence_python_lend_frames("\n".join(frames).encode(errors="replace"))


def drop(what: str, cause: str) -> None:
    """Makes the run end as not checked."""
    _library.hostfence_python_drop(what.encode(), cause.encode(errors="replace"))


def look() -> None:
    """Reports the stores that the compare guard has yet to tell of."""
    _library.hostfence_python_look()
