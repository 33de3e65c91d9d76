"""Loads hostfence's hook, and then leaves the interpreter as it would have been without it.

The preloaded library puts this folder first on PYTHONPATH, in each Python process anew.
"""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

import hostfence_hook


def _leave_path() -> None:
    folder = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    listed = os.environ.pop("PYTHONPATH", "").split(os.pathsep)
    others = os.pathsep.join(entry for entry in listed if os.path.abspath(entry) != folder)
    if others:
        os.environ["PYTHONPATH"] = others


def _run_hidden_module() -> None:
    spec = PathFinder.find_spec(__name__)
    if spec and spec.loader:
        sys.modules[__name__] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


_leave_path()
hostfence_hook.watch_imports()
_run_hidden_module()
