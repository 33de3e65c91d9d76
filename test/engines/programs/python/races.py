"""races.py NAME racy|clean: each case uploads 1 and then 2, and prints what arrived."""

import asyncio
import ctypes
import os
import queue
import sys
import threading
import time

from staging import Staging, record, runtime

clean = sys.argv[2] == "clean"
staging = Staging()


def wait_if_clean():
    if clean:
        runtime.cudaDeviceSynchronize()


def refill():
    for value in 1, 2:
        wait_if_clean()
        staging.cell.value = value  # refill: later
        staging.upload()  # refill: earlier


def without_lock():
    for value in 1, 2:
        wait_if_clean()
        ctypes.memset(staging.address, value, 1)  # without_lock: later
        staging.upload()  # without_lock: earlier


def coroutine():
    async def größe(value):
        await asyncio.sleep(0)
        wait_if_clean()
        staging.cell.value = value  # coroutine: later
        staging.upload()  # coroutine: earlier

    async def both():
        await asyncio.gather(größe(1), größe(2))

    asyncio.run(both())


def openmp():
    library = ctypes.CDLL(os.environ["OPENMP_LIBRARY"])
    for value in 1, 2:
        wait_if_clean()
        library.storeOnSecondThread(staging.address, value)  # openmp: later
        staging.upload()  # openmp: earlier


def with_output_thread(wait, dawdle):
    """Another thread waits for each upload. Only the clean twin hears that it has."""
    events, finished = queue.Queue(), queue.Queue()

    def output():
        while event := events.get():
            wait(event)
            finished.put(True)

    thread = threading.Thread(target=output)
    thread.start()
    for value in 1, 2:
        staging.cell.value = value  # thread: later
        staging.upload()  # thread: earlier
        events.put(record())
        dawdle()
        if clean:
            finished.get()
    events.put(None)
    thread.join()


def poll(event):
    while runtime.cudaEventQuery(event) != 0:
        pass


def compute():
    sum(range(2_000_000))


def sleep():
    time.sleep(0.05)


def beside_wait():
    with_output_thread(runtime.cudaEventSynchronize, lambda: None)


def sleeping_beside_wait():
    with_output_thread(runtime.cudaEventSynchronize, sleep)


def computing_beside_wait():
    with_output_thread(runtime.cudaEventSynchronize, compute)


def sleeping_beside_polls():
    with_output_thread(poll, sleep)


def spinning_on_flag():
    """This is clean, though the thread that waits to be told looks busy all the time."""
    told = []

    def output(event):
        runtime.cudaEventSynchronize(event)
        told.append(True)

    for value in 1, 2:
        staging.cell.value = value
        staging.upload()
        threading.Thread(target=output, args=[record()]).start()
        while len(told) < value:
            pass


globals()[sys.argv[1]]()
print(staging.arrived())
