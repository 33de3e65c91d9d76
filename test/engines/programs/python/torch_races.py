"""torch_races.py NAME racy|clean: each case prints what the device gave."""

import queue
import sys
import tempfile
import threading
import time

import torch

clean = sys.argv[2] == "clean"


def wait_if_clean():
    if clean:
        torch.cuda.synchronize()


def firsts(tensors):
    return [int(tensor[0]) for tensor in tensors]


def refill():
    staging, sent, uploads = torch.empty(1024).pin_memory(), torch.cuda.Event(), []
    for chunk in range(3):
        if clean:
            sent.synchronize()
        staging.fill_(chunk)  # refill: later
        uploads.append(staging.to("cuda", non_blocking=True))  # refill: earlier
        sent.record()
    return firsts(uploads)


def pinned_ids():
    """The clean twin takes a new tensor, whose block PyTorch keeps until it has been read."""
    cache = torch.ones(8, 16, device="cuda")
    shared = torch.empty(1, dtype=torch.int64, pin_memory=True)
    for block in 2, 5:
        ids = torch.empty(1, dtype=torch.int64, pin_memory=True) if clean else shared
        ids[0] = block  # pinned_ids: later
        cache.index_fill_(0, ids.cuda(non_blocking=True), 0)  # pinned_ids: earlier
        del ids
    return cache[:, 0].eq(0).nonzero().flatten().tolist()


def through_numpy():
    staging = torch.zeros(16, dtype=torch.int32, pin_memory=True)
    view = staging.numpy()
    upload = staging.cuda(non_blocking=True)  # through_numpy: earlier
    wait_if_clean()
    view[0] = 9  # through_numpy: later
    return firsts([upload])


def same_value():
    staging = torch.arange(1, 9).pin_memory()
    upload = staging.cuda(non_blocking=True)  # same_value: earlier
    wait_if_clean()
    staging.copy_(torch.arange(1, 9))  # same_value: later
    return firsts([upload])


def system_call():
    staging = torch.zeros(4096, dtype=torch.uint8).pin_memory()
    with tempfile.TemporaryFile(buffering=0) as source:
        source.write(b"\7")
        source.seek(0)
        upload = staging.cuda(non_blocking=True)  # system_call: earlier
        wait_if_clean()
        source.readinto(staging.numpy())  # system_call: later
    return firsts([upload])


def parallel_fill():
    torch.set_num_threads(2)
    staging = torch.zeros(1 << 22).pin_memory()
    upload = staging[-1024:].cuda(non_blocking=True)  # parallel_fill: earlier
    wait_if_clean()
    staging.fill_(1)  # parallel_fill: later
    return firsts([upload])


def registered():
    """Only the compare guard can watch this memory, and that names the next call."""
    staging = torch.zeros(4096)
    torch.cuda.cudart().cudaHostRegister(staging.data_ptr(), staging.nbytes, 0)
    upload = staging.cuda(non_blocking=True)  # registered: earlier
    wait_if_clean()
    staging.fill_(1)
    arrived = upload.cpu()  # registered: later
    torch.cuda.cudart().cudaHostUnregister(staging.data_ptr())
    return firsts([arrived])


def download():
    result = torch.ones(2).cuda().to("cpu", non_blocking=True)  # download: earlier
    copied = torch.cuda.current_stream().record_event()
    while clean and not copied.query():
        pass
    return [int(value) for value in result.tolist()]  # download: later


def download_beside_neighbour():
    rows, ones = torch.zeros(2, 1).pin_memory(), torch.ones(1).cuda()
    rows[1].copy_(ones, non_blocking=True)  # download_beside_neighbour: earlier
    rows[0].tolist()
    wait_if_clean()
    return [int(value) for value in rows[1].tolist()]  # download_beside_neighbour: later


def graph():
    staging, inputs, outputs = torch.zeros(4).pin_memory(), torch.empty(4, device="cuda"), []
    with torch.cuda.graph(step := torch.cuda.CUDAGraph()):
        doubled = inputs.copy_(staging, non_blocking=True) * 2
    for chunk in range(3):
        wait_if_clean()
        staging.fill_(chunk)  # graph: later
        step.replay()  # graph: earlier
        outputs.append(doubled.clone())
    return firsts(outputs)


def reused_block():
    side, copies = torch.cuda.Stream(), []
    for step in range(3):
        staging = torch.full([256], step).pin_memory()
        with torch.cuda.stream(side):
            block = staging.cuda(non_blocking=True)  # reused_block: later
        torch.cuda.current_stream().wait_stream(side)
        if clean:
            block.record_stream(torch.cuda.current_stream())
        copies.append(block + 1)  # reused_block: earlier
        del block
    return firsts(copies)


def cast_on_wrong_stream():
    compute, offload = torch.cuda.current_stream(), torch.cuda.Stream()
    stored = torch.ones(1024, dtype=torch.float16).pin_memory()
    with torch.cuda.stream(offload):
        raw = stored.cuda(non_blocking=True)  # cast_on_wrong_stream: earlier
    with torch.cuda.stream(offload if clean else compute):
        weight = raw.float()  # cast_on_wrong_stream: later
    compute.wait_stream(offload)
    return [int(weight.sum())]


def columns():
    """The columns interleave, so only their strides tell them apart."""
    table, side = torch.zeros(64, 2, device="cuda"), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    table[:, 0].fill_(1)  # columns: earlier
    with torch.cuda.stream(side):
        table[:, 1 if clean else 0].fill_(2)  # columns: later
    torch.cuda.synchronize()
    return table[0].int().tolist()


def backward():
    """Autograd's thread reads an input that another stream then refills."""
    weight, side = torch.ones(4, device="cuda", requires_grad=True), torch.cuda.Stream()
    inputs = torch.full([4], 3.0, device="cuda")
    loss = (weight * inputs).sum()
    side.wait_stream(torch.cuda.current_stream())
    loss.backward()  # backward: earlier
    if clean:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        inputs.zero_()  # backward: later
    return firsts([weight.grad])


def after_operator():
    """Both operators have their values at once, but only `nonzero` makes the host wait."""
    staging = torch.ones(8).pin_memory()
    upload = staging.cuda(non_blocking=True)  # after_operator: earlier
    upload.nonzero() if clean else upload.sum()
    staging.fill_(2)  # after_operator: later
    return firsts([upload])


def output_thread(pause=0.0):
    events, finished = queue.Queue(), queue.Queue()

    def output():
        while event := events.get():
            event.synchronize()
            finished.put(True)

    (thread := threading.Thread(target=output)).start()
    staging, uploads = torch.zeros(8).pin_memory(), []
    for step in range(3):
        staging.fill_(step)  # output_thread: later
        uploads.append(staging.cuda(non_blocking=True))  # output_thread: earlier
        events.put(torch.cuda.current_stream().record_event())
        if pause:
            time.sleep(pause)
        if clean:
            finished.get()
    events.put(None)
    thread.join()
    return firsts(uploads)


def sleepy_output_thread():
    return output_thread(pause=0.05)


print(globals()[sys.argv[1]]())
