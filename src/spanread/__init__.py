"""Ask a document a question and get its exact words back."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from spanread.errors import DataError, ModelError, SpanreadError
from spanread.records import Answer, Document, Example, Prediction

if TYPE_CHECKING:
    from spanread.api.blend import blend
    from spanread.api.check import check
    from spanread.api.evaluate import evaluate
    from spanread.api.reader import Reader
    from spanread.api.train import train
    from spanread.api.tune import tune
    from spanread.data.loading import load, stream
    from spanread.documents.loading import load_documents
    from spanread.integrations.pipeline import pipeline

# ONNX Runtime sends usage events to Microsoft unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = [
    "Answer",
    "DataError",
    "Document",
    "Example",
    "ModelError",
    "Prediction",
    "Reader",
    "SpanreadError",
    "blend",
    "check",
    "evaluate",
    "load",
    "load_documents",
    "pipeline",
    "stream",
    "train",
    "tune",
]

# Imported on first use, so that a command pays only for what it runs.
_HOMES = {
    "Reader": "api.reader",
    "blend": "api.blend",
    "check": "api.check",
    "evaluate": "api.evaluate",
    "load": "data.loading",
    "load_documents": "documents.loading",
    "pipeline": "integrations.pipeline",
    "stream": "data.loading",
    "train": "api.train",
    "tune": "api.tune",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'spanread' has no attribute {name!r}")
    return getattr(import_module(f"spanread.{_HOMES[name]}"), name)
