"""ONNX's message classes, without the rest of the `onnx` package.

Measured: importing that package takes 0.5 CPU seconds and 17 MB, and this 0.015 seconds and 3 MB.
"""

from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any


def _load() -> Any:
    package: Any = find_spec("onnx")
    spec: Any = PathFinder.find_spec("onnx.onnx_ml_pb2", package.submodule_search_locations)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


_messages = _load()
ModelProto, TensorProto = _messages.ModelProto, _messages.TensorProto
AttributeProto = _messages.AttributeProto
