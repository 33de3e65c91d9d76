"""guest.py LIBRARY CASE racy|clean: Python uses trapped memory while an upload is pending."""

import ctypes
import faulthandler
import io
import multiprocessing
import signal
import sys
import threading

GUARD_TRAP = 2

library = ctypes.CDLL(sys.argv[1])
library.hostfence_default.restype = ctypes.c_void_p
fence = ctypes.c_void_p(library.hostfence_default())
staging = ctypes.c_void_p()
size = ctypes.c_size_t
assert library.hostfence_host_alloc(fence, size(4096), b"staging", ctypes.byref(staging)) == 0
assert library.hostfence_guard_buffer(fence, staging, GUARD_TRAP) == 0
assert library.hostfence_declare_stream(fence, None, b"gpu") == 0
assert library.hostfence_read(fence, None, staging, size(2048), b"chunk") == 0
memory = memoryview((ctypes.c_char * 4096).from_address(staging.value)).cast("B")
offset = 0 if sys.argv[3] == "racy" else 3000


def store():
    memory[offset] = 7
    print("stored", memory[offset], flush=True)


def fault_handler():
    faulthandler.enable()
    store()
    faulthandler.disable()
    store()


def real_crash():
    faulthandler.enable()
    store()
    ctypes.string_at(8)


def blocked_thread():
    def work():
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        store()

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


def read_into():
    with io.FileIO(__file__) as source:
        print("read", source.readinto(memory[offset : offset + 3]), flush=True)


def forked_worker():
    """Like a worker of PyTorch's DataLoader, it installs a handler after the fork."""
    worker = multiprocessing.get_context("fork").Process(target=fault_handler)
    worker.start()
    worker.join()


globals()[sys.argv[2]]()
library.hostfence_sync(fence, None)
