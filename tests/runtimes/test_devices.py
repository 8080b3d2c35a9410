"""Accelerators, memory and CPU quotas, all of them simulated."""

import builtins
import io
import os
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from spanread import ModelError
from spanread.models.folder import ModelFolder
from spanread.models.machine import cores
from spanread.runtimes import devices
from spanread.runtimes import torch as torch_runtime
from spanread.runtimes.runtime import numbered_device, open_runtime


@pytest.fixture
def machine(monkeypatch):
    """Simulate three devices of each kind present. Returns the list of those that get opened."""

    def simulate(*present, busy=(), monitor=True):
        opened, free = [], [2, 9, 4]

        def mem_get_info(index):
            opened.append(index)
            if index in busy:
                raise RuntimeError("CUDA error: CUDA-capable device(s) is/are busy or unavailable")
            return free[index], 10

        def used(index):
            if not monitor:
                raise ModuleNotFoundError("nvidia-ml-py")
            return 10 - free[index]

        def zeros(_, device):
            opened.append(int(device.partition(":")[2] or 0))
            return SimpleNamespace(device=device)

        def module(kind):
            return SimpleNamespace(
                is_available=lambda: kind in present,
                device_count=lambda: 3,
                mem_get_info=mem_get_info,
                device_memory_used=used,
                get_device_properties=lambda _: SimpleNamespace(total_memory=10),
            )

        fake = SimpleNamespace(
            cuda=module("cuda"),
            npu=module("npu"),
            backends=SimpleNamespace(mps=module("mps")),
            device=lambda *parts: ":".join(map(str, parts)),
            zeros=zeros,
        )
        monkeypatch.setattr(devices, "torch", fake)
        return opened

    return simulate


@pytest.mark.parametrize(
    ("present", "chosen", "numbered"),
    [
        (["cuda", "mps"], "cuda:1", "cuda:0"),
        (["npu"], "npu:1", "npu:0"),
        (["mps"], "mps", "mps:0"),
        ([], "cpu", "cpu"),
    ],
)
def test_the_freest_accelerator_is_chosen_and_no_other_opened(machine, present, chosen, numbered):
    opened = machine(*present)
    assert devices.choose_device() == chosen and set(opened) <= {1}
    assert (numbered_device(0), numbered_device(-1)) == (numbered, "cpu")


@pytest.mark.parametrize("monitor", [True, False])
@pytest.mark.parametrize(("busy", "chosen"), [([0], "cuda:1"), ([1], "cuda:2"), ([0, 1, 2], "cpu")])
def test_a_busy_device_is_passed_over(machine, monitor, busy, chosen):
    machine("cuda", busy=busy, monitor=monitor)
    assert devices.choose_device() == chosen


@pytest.mark.parametrize("name", [None, "cuda"])
def test_each_of_several_processes_opens_only_its_own_device(machine, monkeypatch, name):
    monkeypatch.setenv("WORLD_SIZE", "3")
    monkeypatch.setenv("LOCAL_RANK", "2")
    opened = machine("cuda", monitor=False)
    assert devices.choose_device(name) == "cuda:2" and opened == [2]


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB"),
        RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 9 bytes"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    ],
)
def test_reading_goes_on_in_smaller_batches_when_memory_runs_out(tiny_model, monkeypatch, error):
    folder, forward, failures = ModelFolder.open(tiny_model), torch_runtime.forward, []
    texts = [folder.tokenizer("tea " * count) for count in [*range(30, 40), 5, 5]]
    batch = [window.inputs for window in folder.windowing().windows("what", texts)]
    runtime = open_runtime(folder, "torch", "cpu")
    expected, room = runtime.run(batch), 100

    def cramped(model, group, first):
        if sum(len(inputs.ids) for inputs in group) > room:
            failures.append(group)
            raise error
        return forward(model, group, first)

    monkeypatch.setattr(torch_runtime, "forward", cramped)
    for _ in range(2):
        failures.clear()
        np.testing.assert_allclose(np.vstack(runtime.run(batch)), np.vstack(expected), atol=1e-4)
    assert not failures
    room = 20
    with pytest.raises(ModelError, match="out of memory on one window"):
        runtime.run(batch)


@pytest.fixture
def half(tiny_model, monkeypatch):
    """Reads as on an accelerator. `fault` changes what the model gives in float16."""
    folder, forward = ModelFolder.open(tiny_model), torch_runtime.forward
    texts = [folder.tokenizer("tea " * count) for count in range(30, 33)]
    batch = [window.inputs for window in folder.windowing().windows("what", texts)]
    runtime = torch_runtime.TorchRuntime(torch_runtime.load_model(folder), folder, half=True)
    state = SimpleNamespace(fault=lambda x: x, windows={torch.float16: 0, torch.float32: 0})

    def watched(model, group, first):
        found = forward(model, group, first)
        state.windows[found.dtype] += len(group)
        return state.fault(found) if found.dtype == torch.float16 else found

    def read(*allowed):
        given = [replace(inputs, int8=one) for one in allowed for inputs in batch]
        return np.vstack(runtime.run(given)).reshape(len(allowed), -1)

    state.read, [state.exact] = read, read(False)
    monkeypatch.setattr(torch_runtime, "forward", watched)
    monkeypatch.setattr(torch_runtime, "_MOST_HALF_ERROR", 0.02)  # A random model is sensitive.
    return state


def test_half_precision_is_checked_on_the_first_windows_and_never_used_for_exact_ones(half):
    *quick, exact = half.read(*[True] * 20, False)
    np.testing.assert_array_equal(exact, half.exact)
    assert 0 < np.std(quick - exact) < 0.02 * np.std(exact)
    assert half.windows == {torch.float16: 60, torch.float32: 32 + 3}


def unsupported(_):
    raise RuntimeError("value cannot be converted to type at::Half without overflow")


@pytest.mark.parametrize(
    ("fault", "earlier"), [(lambda x: x * 1.1, 0), (unsupported, 0), (lambda x: x * np.inf, 20)]
)
def test_half_precision_is_given_up_if_it_disagrees_fails_or_overflows(half, fault, earlier):
    if earlier:
        half.read(*[True] * earlier)
    half.fault = fault
    for _ in range(2):
        np.testing.assert_array_equal(half.read(True)[0], half.exact)
    assert half.windows[torch.float16] == 3 * (earlier + 1)


def test_half_precision_goes_on_in_smaller_batches_when_memory_runs_out(half):
    def cramped(found):
        if len(found) > 1:
            raise torch.OutOfMemoryError
        return found

    half.fault = cramped
    assert 0 < np.std(half.read(True) - half.exact) < 0.02 * np.std(half.exact)


def test_a_model_that_does_not_fit_its_device_is_named():
    def to(device):
        raise torch.OutOfMemoryError

    with pytest.raises(ModelError, match=r"does not fit.*cuda:1"):
        devices.move(SimpleNamespace(to=to), torch.device("cuda:1"))


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="Only Linux has cgroups.")
@pytest.mark.parametrize(
    ("quota", "expected"),
    [
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "max 100000"}, 64),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
    ],
)
def test_a_containers_cpu_quota_bounds_the_threads(monkeypatch, quota, expected):
    files = {f"/sys/fs/cgroup/{name}": text for name, text in quota.items()}
    cores()  # The library is imported before files are simulated.
    threads, real_open = [64], open
    with monkeypatch.context() as patch:
        patch.setattr(os, "cpu_count", lambda: 64)
        patch.setattr(os, "sched_getaffinity", lambda _: range(64))
        patch.setattr(os.path, "exists", files.__contains__)
        patch.setattr(
            builtins,
            "open",
            lambda path, *a, **k: (
                io.StringIO(files[path]) if path in files else real_open(path, *a, **k)
            ),
        )
        patch.setattr(torch, "get_num_threads", lambda: 64)
        patch.setattr(torch, "set_num_threads", threads.append)
        devices.limit_threads()
        found = cores()
    assert found == threads[-1] == expected
