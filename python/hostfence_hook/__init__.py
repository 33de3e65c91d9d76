"""The part of hostfence that runs inside PyTorch and pytest.

Every Python process of a run imports this file, so it imports nothing that takes time.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType


def _attach_to_pytorch(_torch: ModuleType) -> None:
    from .pytorch import attach

    attach()


def _attach_to_pytest(config: ModuleType) -> None:
    from . import native

    # PYTEST_PLUGINS would be inherited, and would break a child process that lacks the hook.
    if native.settings().checks:
        vars(config)["default_plugins"] += (f"{__name__}.pytest_plugin",)


class _ImportWatch:
    """Calls a function as soon as the module that it is listed for has been imported."""

    def __init__(self, actions: dict[str, Callable[[ModuleType], None]]) -> None:
        self._actions = actions

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._actions:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if not spec or not spec.loader:
            return None
        execute = spec.loader.exec_module

        # A program may ask for a module's spec and never import it.
        def execute_and_act(module: ModuleType) -> None:
            execute(module)
            if action := self._actions.pop(module.__name__, None):
                action(module)

        vars(spec.loader)["exec_module"] = execute_and_act
        return spec


def watch_imports() -> None:
    actions: dict[str, Callable[[ModuleType], None]] = {
        "torch": _attach_to_pytorch,
        "_pytest.config": _attach_to_pytest,
    }
    for name in actions.keys() & sys.modules.keys():
        actions.pop(name)(sys.modules[name])
    sys.meta_path.insert(0, _ImportWatch(actions))
