"""The tables of scores: overall, and broken down by a field of the examples."""

from collections import Counter
from collections.abc import Iterable

from spanread.metrics.breakdown import breakdown
from spanread.metrics.evaluation import Evaluation, number, span_of
from spanread.metrics.scored import Scored
from spanread.report.cards import clipped
from spanread.report.plots import meter

_MOST_PARTS, _UNFOLDED = 500, 25


def scores(result: Evaluation, scored: Scored, other: Scored | None) -> str:
    size, wrong = result.examples, len(scored.mistakes)
    tiles = []
    for key in scored.metric.headline:
        value, interval = result.scores[key], result.intervals.get(key)
        below = f"95% interval {span_of(interval)}" if interval else ""
        tiles.append(_tile(key, f"{value:.2f}", meter(value, interval), below))
    share = meter(100 * wrong / size)
    tiles.append(_tile("examples with errors", f"{wrong:,}", share, f"of {size:,}"))
    header, rows, compared = ["", "score", "95% interval", ""], [], result.comparison
    if compared:
        header += ["compared", "difference", "its 95% interval", "p"]
    for key, value in result.scores.items():
        interval = result.intervals.get(key)
        rows.append([key, f"<b>{value:.2f}</b>", span_of(interval), meter(value, interval)])
        if compared:
            rows[-1] += compared.cells(key, 2)
    remarks = result.remarks()
    if other:
        right, theirs = (one.metric.losses(one.counts) <= 1e-9 for one in (scored, other))
        remarks.append(
            f"Examples that only this system gets right: {(right & ~theirs).sum():,}. "
            f"Only the compared one: {(theirs & ~right).sum():,}."
        )
    paragraphs = "".join(f'<p class="remark">{remark}</p>' for remark in remarks)
    return f'<div class="tiles">{"".join(tiles)}</div>{_table(header, rows)}{paragraphs}'


def parts(scored: Scored, other: Scored | None, field: str, names: list[str]) -> str:
    """A row for each part, weakest first, with its count of each kind of error."""
    *further, main = scored.metric.headline
    own = breakdown(scored.metric, names, scored.counts)
    theirs = breakdown(other.metric, names, other.counts) if other else {}
    errors = Counter((names[at], kind) for at, one in scored.mistakes.items() for kind in one.kinds)
    ranked = sorted(own, key=lambda name: own[name].scores.get(main, 101))
    header = [field, main, "", *["compared"] * bool(other), *further, "examples", *scored.kinds]
    rows = []
    for name in ranked[:_MOST_PARTS]:
        part = own[name]
        row = [clipped(name), f"<b>{number(part.scores.get(main), '.1f')}</b>"]
        row.append(meter(part.scores.get(main, 0)))
        if other:
            row.append(number(theirs[name].scores.get(main), ".1f"))
        row += [number(part.scores.get(key), ".1f") for key in further]
        row += [f"{part.examples:,}", *(f"{errors[name, kind]:,}" for kind in scored.kinds)]
        rows.append(row)
    lead = f"By {field}, the lowest {main} first. Showing {len(rows):,} of {len(ranked):,}."
    html = f'<p class="lead">{lead}</p>{_table(header, rows[:_UNFOLDED])}'
    if rest := rows[_UNFOLDED:]:
        html += f"<details><summary>{len(rest)} more</summary>{_table(header, rest)}</details>"
    return html


def _tile(name: str, value: str, drawn: str, below: str) -> str:
    return f"<div><span>{name}</span><strong>{value}</strong>{drawn}<small>{below}</small></div>"


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    head = "".join(f'<th scope="col">{name}</th>' for name in header)
    body = ""
    for name, *cells in rows:
        # On a narrow screen each row becomes a block, and each cell shows its label.
        labelled = zip(header[1:], cells, strict=True)
        data = "".join(f'<td data-label="{label}">{cell}</td>' for label, cell in labelled)
        body += f'<tr><th scope="row">{name}</th>{data}</tr>'
    return (
        f'<div class="table" tabindex="0"><table><thead><tr>{head}</tr></thead>'
        f"<tbody>{body}</tbody></table></div>"
    )
