"""The folder of a `fields` head: its fields, their weights, and the name of its encoder."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save

from spanread.models.stored import (
    FIELD_WEIGHTS_FILE,
    FIELDS_FILE,
    FORMAT_VERSION,
    opening,
    read_json,
)
from spanread.text.inputs import Floats
from spanread.text.values import ValueType


@dataclass(frozen=True)
class LearnedField:
    question: str
    name: str
    type: str
    # How many labelled rows it has, and its cross-validated F1 or accuracy on them, from 0 to 100.
    rows: int = 0
    score: float | None = None
    # False if the ordinary reader answers it, because that is better or the rows are too few.
    learned: bool = False
    # The most tokens that a value may have.
    longest: int = 0
    # The options or verdicts that have a row of weights each, and the verdict if none holds.
    options: tuple[str, ...] = ()
    otherwise: str | None = None
    # The slope and intercept that turn log-odds into those of being right.
    calibration: tuple[float, float] = (1.0, 0.0)


@dataclass(frozen=True)
class Description:
    """The schema of the JSON file."""

    fields: tuple[LearnedField, ...]
    # A Hub id with its commit, or a folder, and the hash of its weights.
    encoder: str
    encoder_sha256: str
    # If the encoder was chosen by language, that language. Others go to the default reader.
    language: str | None


@dataclass(frozen=True, eq=False)
class FieldsModel:
    """`standard` has the states' mean and standard deviation. `weights` go by field number."""

    description: Description
    standard: Floats
    weights: dict[int, Floats] = field(repr=False)

    @property
    def fields(self) -> tuple[LearnedField, ...]:
        return self.description.fields

    @property
    def scores(self) -> dict[str, float | None]:
        return {one.name: one.score for one in self.fields}

    def files(self) -> dict[str, bytes]:
        """The contents of the folder, by file name. They hold no text of any document."""
        described = {"format": FORMAT_VERSION} | asdict(self.description)
        tensors = {str(number): one for number, one in self.weights.items()}
        return {
            FIELD_WEIGHTS_FILE: save(tensors | {"standard": self.standard}),
            FIELDS_FILE: json.dumps(described, indent=2, ensure_ascii=False).encode(),
        }

    @classmethod
    def read(cls, folder: Path) -> Self:
        description = read_json(folder / FIELDS_FILE, Description)
        with opening(folder / FIELD_WEIGHTS_FILE):
            tensors = load_file(folder / FIELD_WEIGHTS_FILE)
            if not all(np.isfinite(one).all() for one in tensors.values()):
                raise ValueError("some weights are not finite")
            weights = {}
            for number, one in enumerate(description.fields):
                ValueType.parse(one.type)
                if one.learned:
                    weights[number] = tensors[str(number)]
            return cls(description, tensors["standard"], weights)
