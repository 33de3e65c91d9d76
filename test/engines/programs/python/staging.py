"""A pinned number and its uploads, through ctypes, which lets go of Python's lock in each call."""

import ctypes
from ctypes import byref, c_int, c_size_t, c_void_p

runtime = ctypes.CDLL("libcudart.so.12")
TO_DEVICE, TO_HOST = 1, 2


def made_by(function, *arguments):
    handle = c_void_p()
    assert function(byref(handle), *arguments) == 0
    return handle


def record():
    event = made_by(runtime.cudaEventCreate)
    assert runtime.cudaEventRecord(event, None) == 0
    return event


class Staging:
    def __init__(self):
        self.address = made_by(runtime.cudaMallocHost, c_size_t(4))
        self.cell = c_int.from_address(self.address.value)
        self.uploads = []

    def upload(self):
        target = made_by(runtime.cudaMalloc, c_size_t(4))
        self.uploads.append(target)
        runtime.cudaMemcpyAsync(target, self.address, c_size_t(4), TO_DEVICE, None)

    def arrived(self):
        values = [c_int() for _ in self.uploads]
        for value, upload in zip(values, self.uploads, strict=True):
            assert runtime.cudaMemcpy(byref(value), upload, c_size_t(4), TO_HOST) == 0
        return [value.value for value in values]
