"""The model card of a finished run."""

from collections.abc import Sequence
from pathlib import Path

import yaml

from spanread.files import replacing
from spanread.heads.registry import HEADS
from spanread.models.hub import SHIPPED
from spanread.models.stored import CARD_FILE, FOLDED_RUN_FILE, RUN_FILE, RunRecord


def write_card(path: Path, record: RunRecord, questions: Sequence[str] = ()) -> None:
    """Describe one model, or the average of a run's folds. `questions` are its fixed ones."""
    recipe, result = record["recipe"], record["result"]
    if "folds" in result:
        data = (
            f"labelled examples, and averages the models of {recipe['folds']} folds. "
            f"`{FOLDED_RUN_FILE}`"
        )
        how = "out of fold, with a cross-fitted threshold"
    else:
        note = f" ({n:,} labelled by a teacher)" if (n := result["pseudo_labelled"]) else ""
        data = (
            f"examples{note}, and has the weights of epoch {result['epoch']} of "
            f"{recipe['epochs']}. `{RUN_FILE}`"
        )
        how = (
            f"on {result['dev_examples']:,} dev examples. The threshold is cross-fitted, but these "
            "examples did choose the epoch"
        )
    header = {"library_name": "spanread", "pipeline_tag": "question-answering"}
    name, base, head = path.resolve().name, recipe["base"], recipe["head"]
    if Path(base).is_dir():  # A card may be published, so it must not reveal a local path.
        base = Path(base).resolve().name
    elif base not in SHIPPED:
        header["base_model"] = base.partition("@")[0]
    lines = [
        f"---\n{yaml.safe_dump(header)}---\n\n# {name}\n",
        f"A spanread `{head}` model: it {HEADS[head].training().purpose}. It was trained from "
        f"`{base}` on {result['train_examples']:,} {data} has the whole recipe.\n",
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
