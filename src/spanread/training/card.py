"""The model card of a finished run."""

from pathlib import Path
from typing import Any

import yaml

from spanread.heads.registry import HEADS
from spanread.models.settings import Settings
from spanread.models.stored import RunRecord


def model_card(name: str, record: RunRecord, settings: Settings) -> str:
    recipe, result = record["recipe"], record["result"]
    pseudo_labelled = f" ({n:,} labelled by a teacher)" if (n := result["pseudo_labelled"]) else ""
    lines = _opening(
        name,
        recipe,
        f"{result['train_examples']:,} examples{pseudo_labelled}, and has the weights of epoch "
        f"{result['epoch']} of {recipe['epochs']}. `run.json`",
    )
    if result["scores"]:
        lines += _scores(
            result,
            f"on {result['dev_examples']:,} dev examples. The threshold is cross-fitted, but these "
            "examples did choose the epoch",
        )
    if settings.questions:
        lines += [
            "\n## The questions it answers\n",
            *(f"    {' '.join(q.split())}" for q in settings.questions),
        ]
    return "\n".join(lines) + "\n"


def folded_card(name: str, record: RunRecord) -> str:
    recipe, result = record["recipe"], record["result"]
    data = (
        f"{result['train_examples']:,} labelled examples, and averages the models of "
        f"{recipe['folds']} folds. `training.json`"
    )
    scores = _scores(result, "out of fold, with a cross-fitted threshold")
    return "\n".join(_opening(name, recipe, data) + scores) + "\n"


def _opening(name: str, recipe: dict[str, Any], data: str) -> list[str]:
    header: dict[str, Any] = {"library_name": "spanread", "pipeline_tag": "question-answering"}
    base, head = recipe["base"], recipe["head"]
    if Path(base).is_dir():  # A card may be published, and a local path says more than it should.
        base = Path(base).resolve().name
    else:
        header["base_model"] = base
    return [
        f"---\n{yaml.safe_dump(header)}---\n\n# {name}\n",
        f"A spanread `{head}` model: it {HEADS[head].training().purpose}. It was trained from "
        f"`{base}` on {data} has the whole recipe.\n",
        f'```python\nreader = spanread.Reader.load("{name}")\n```\n',
    ]


def _scores(result: dict[str, Any], how: str) -> list[str]:
    return [
        f"## Scores\n\nBy the `{result['metric']}` metric, {how}.\n",
        "| Score | Value |\n|---|---|",
        *(f"| {key} | {value:.2f} |" for key, value in result["scores"].items()),
    ]
