"""CPU generators that stand in for a GPU's.

A GPU's generator is a seed and an offset, which programs set, save and restore. So the CPU's state
is kept under that pair. From offset 0 on, the numbers are those that the CPU gives for the seed.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

# A state has 5 KB. One that has been forgotten gives other numbers than it did before.
_MOST_STATES = 4096
_OFFSET_STEP = 4  # PyTorch refuses any other multiple.

_states: dict[tuple[int, int], torch.Tensor] = {}
_lock = threading.Lock()


@contextmanager
def stand_in_for(given: torch.Generator | None, device: torch.device) -> Iterator[torch.Generator]:
    generator = given or torch.cuda.default_generators[device.index]
    if generator.device.type != "cuda":
        raise RuntimeError(
            f"Expected a 'cuda' device type for generator but found '{generator.device.type}'"
        )
    with _lock:
        seed, offset = generator.initial_seed(), generator.get_offset()
        generator.set_offset(offset + _OFFSET_STEP)
        state = _states.get((seed, offset))
    stand_in = torch.Generator().manual_seed(hash((seed, offset)) if offset else seed)
    if state is not None:
        stand_in.set_state(state)
    yield stand_in
    with _lock:
        _states[seed, offset + _OFFSET_STEP] = stand_in.get_state()
        if len(_states) > _MOST_STATES:
            del _states[next(iter(_states))]
