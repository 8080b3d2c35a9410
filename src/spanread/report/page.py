"""The report's sections, put together."""

from importlib.resources import files

from spanread.metrics.evaluation import Evaluation
from spanread.metrics.mistakes import ErrorType
from spanread.metrics.scored import Scored
from spanread.report import tables
from spanread.report.cards import clipped, slug
from spanread.report.confidence import confidence
from spanread.report.errors import kinds_of_error, label_errors, worst_errors
from spanread.report.target import OPENING
from spanread.text.highlight import CSS, escape

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def page(
    result: Evaluation,
    gold: str,
    scored: Scored,
    other: Scored | None,
    parts: dict[str, list[str]],
    notes: list[str],
) -> str:
    """`parts` gives, for each field to break the scores down by, each example's value of it."""
    listed = "".join(f"<li>{clipped(note)}</li>" for note in notes)
    sections = {
        "Scores": tables.scores(result, scored, other)
        + (listed and f'<ul class="notes">{listed}</ul>'),
        "Kinds of error": kinds_of_error(scored),
        "Breakdown": "".join(tables.parts(scored, other, *part) for part in parts.items()),
        "Confidence": confidence(scored, result),
        "Likely label errors": label_errors(scored, other),
        "Worst errors": worst_errors(scored, other),
    }
    links, body = [], []
    for title, content in sections.items():
        if content:
            name = title.lower().replace(" ", "-")
            links.append(f'<a href="#{name}">{title}</a>')
            body.append(f'<section id="{name}"><h2>{title}</h2>{content}</section>')
    facts = {
        result.system.kind.capitalize(): result.system.name,
        "Revision": result.system.revision,
        "Options": result.system.options_text,
        "Compared with": other and str(other.system),
        "Metric": result.metric,
        "Examples": f"{result.examples:,}",
        "Documents": f"{result.documents:,}",
    }
    about = "".join(f"<span>{k} <b>{clipped(v)}</b></span>" for k, v in facts.items() if v)
    hidden = ", ".join(f"#{slug(kind)}:checked ~ article:not(.{slug(kind)})" for kind in ErrorType)
    counts = ", ".join(
        f"#{name}:checked ~ .count.{name}" for name in ["all", *map(slug, ErrorType)]
    )
    style = files(__package__).joinpath("style.css").read_text("utf-8")
    return f"""{OPENING}
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Evaluation on {escape(gold)}</title>
<style>{CSS}{style}{hidden} {{ display: none; }} {counts} {{ display: block; }}</style>
</head><body>
<header><p>spanread evaluation</p><h1>{clipped(gold)}</h1><div>{about}</div></header>
<nav>{"".join(links)}</nav>
<main>{"".join(body)}</main>
<footer>Signature: <code>{escape(result.signature)}</code></footer>
</body></html>
"""
