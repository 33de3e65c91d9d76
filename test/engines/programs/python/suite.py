"""A suite for pytest. With TWIN=racy each test that has `racy` in its name has a race."""

import multiprocessing
import os
import subprocess
import sys

import pytest
from staging import Staging, runtime

clean = os.environ["TWIN"] == "clean"


def refill():
    staging = Staging()
    staging.upload()  # suite: earlier
    if clean:
        runtime.cudaDeviceSynchronize()
    staging.cell.value = 2  # suite: later
    return staging.arrived()


def in_worker(method):
    worker = multiprocessing.get_context(method).Process(target=refill)
    worker.start()
    worker.join()


@pytest.fixture
def refill_at_end():
    yield
    refill()


def test_racy_fork():
    in_worker("fork")


def test_racy_spawn():
    in_worker("spawn")


def test_racy_subprocess():
    subprocess.run([sys.executable, "-c", "import suite; suite.refill()"], cwd=sys.path[0])


def test_racy_first():
    refill()


def test_between():
    assert Staging().arrived() == []


def test_racy_again():
    refill()


def test_racy_and_wrong():
    assert refill() == [0]


@pytest.mark.xfail(reason="it is known to be wrong")
def test_racy_and_expected_to_fail():
    assert refill() == [1]


def test_racy_teardown(refill_at_end):
    pass


def test_last():
    assert Staging().arrived() == []
