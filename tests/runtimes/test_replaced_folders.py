"""A loaded model stays one model, whatever then happens to its folder."""

import gc
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tiny

from spanread import ModelError, Reader
from spanread.models.folder import ModelFolder
from spanread.runtimes.runtime import open_runtime


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    return tiny.save_model(tmp_path_factory.mktemp("other"), initializer_range=0.3)


def swap(path, other):
    shutil.rmtree(path)
    shutil.copytree(other, path)


def overwrite(path, other):
    """The file keeps its inode, its size and even its time."""
    file = path / "model.safetensors"
    before = file.stat()
    shutil.copyfile(other / file.name, file)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def delete(path, other):
    shutil.rmtree(path)


def touch(path, other):
    os.utime(path / "model.safetensors", (1, 1))


def opened(path, runtime="onnx"):
    """A function that runs several windows at once, for which ONNX sessions are built late."""
    folder = ModelFolder.open(path)
    [window] = folder.windowing().windows("where", [folder.tokenizer("north pier gate")])
    runtime = open_runtime(folder, runtime, "cpu", threads=2)
    return lambda int8=False: runtime.run([replace(window.inputs, int8=int8) for _ in range(4)])


@pytest.mark.parametrize("runtime", ["onnx", "torch"])
@pytest.mark.parametrize("change", [swap, overwrite, delete, touch])
def test_outputs_stay_those_of_the_loaded_model(tmp_path, tiny_model, other, runtime, change):
    run = opened(path := shutil.copytree(tiny_model, tmp_path / "model"), runtime)
    change(path, other)
    np.testing.assert_allclose(run(), opened(tiny_model)(), atol=2e-4)


@pytest.mark.skipif(os.name != "posix", reason="Only there is the file held open.")
def test_another_precision_is_built_from_the_same_weights_or_refused(tmp_path, tiny_model, other):
    swapped, overwritten = (opened(shutil.copytree(tiny_model, tmp_path / n)) for n in "ab")
    swap(tmp_path / "a", other)
    overwrite(tmp_path / "b", other)
    np.testing.assert_array_equal(swapped(int8=True), opened(tiny_model)(int8=True))
    with pytest.raises(ModelError, match="Load it again"):
        overwritten(int8=True)


def test_a_folder_that_is_replaced_while_it_loads_is_refused(tmp_path, tiny_model, other):
    folder = ModelFolder.open(shutil.copytree(tiny_model, tmp_path / "model"))
    swap(folder.path, other)
    with pytest.raises(ModelError, match="Load it again"):
        open_runtime(folder)


def test_the_fingerprint_is_that_of_the_loaded_model(tmp_path, tiny_model, other):
    reader = Reader.load(path := shutil.copytree(tiny_model, tmp_path / "model"))
    expected = Reader.load(path).fingerprint
    swap(path, other)
    assert reader.fingerprint == expected != Reader.load(path).fingerprint


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="It looks in /proc.")
def test_the_file_is_not_kept_in_memory_and_is_closed_with_the_model(tmp_path, tiny_model):
    def held():
        return [p for p in Path("/proc/self/fd").iterdir() if tmp_path in p.resolve().parents]

    run = opened(shutil.copytree(tiny_model, tmp_path / "model"))
    run()
    assert held() and str(tmp_path) not in Path("/proc/self/maps").read_text()
    del run
    gc.collect()
    assert not held()
