"""The model card of a finished run."""

from collections.abc import Sequence
from pathlib import Path

import yaml

from spanread.files import replacing
from spanread.heads.registry import HEADS
from spanread.models.hub import SHIPPED
from spanread.models.settings import Settings
from spanread.models.stored import CARD_FILE, FOLDED_RUN_FILE, RUN_FILE, RunRecord


def write_model_card(path: Path, record: RunRecord, settings: Settings) -> None:
    recipe, result = record["recipe"], record["result"]
    pseudo_labelled = f" ({n:,} labelled by a teacher)" if (n := result["pseudo_labelled"]) else ""
    data = (
        f"{result['train_examples']:,} examples{pseudo_labelled}, and has the weights of epoch "
        f"{result['epoch']} of {recipe['epochs']}. `{RUN_FILE}`"
    )
    how = (
        f"on {result['dev_examples']:,} dev examples. The threshold is cross-fitted, but these "
        "examples did choose the epoch"
    )
    _write(path, record, data, how, settings.questions or ())


def write_folded_card(path: Path, record: RunRecord) -> None:
    data = (
        f"{record['result']['train_examples']:,} labelled examples, and averages the models of "
        f"{record['recipe']['folds']} folds. `{FOLDED_RUN_FILE}`"
    )
    _write(path, record, data, "out of fold, with a cross-fitted threshold", ())


def _write(path: Path, record: RunRecord, data: str, how: str, questions: Sequence[str]) -> None:
    """`data` says what the model was trained on, and `how` says how it was scored."""
    header = {"library_name": "spanread", "pipeline_tag": "question-answering"}
    name, result = path.resolve().name, record["result"]
    base, head = record["recipe"]["base"], record["recipe"]["head"]
    if Path(base).is_dir():  # A card may be published, so it must not reveal a local path.
        base = Path(base).resolve().name
    elif base not in SHIPPED:
        header["base_model"] = base.partition("@")[0]
    lines = [
        f"---\n{yaml.safe_dump(header)}---\n\n# {name}\n",
        f"A spanread `{head}` model: it {HEADS[head].training().purpose}. It was trained from "
        f"`{base}` on {data} has the whole recipe.\n",
        f'```python\nreader = spanread.Reader.load("{name}")\n```\n',
    ]
    if result["scores"]:
        lines.append(f"## Scores\n\nBy the `{result['metric']}` metric, {how}.\n")
        lines.append("| Score | Value |\n|---|---|")
        lines += [f"| {key} | {value:.2f} |" for key, value in result["scores"].items()]
    if questions:
        lines.append("\n## The questions it answers\n")
        lines += [f"    {' '.join(question.split())}" for question in questions]
    with replacing(path / CARD_FILE) as scratch:
        scratch.write_text("\n".join(lines) + "\n", "utf-8", errors="replace")
