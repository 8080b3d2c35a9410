"""Small plots as inline SVG. The style sheet gives them their colours."""

from collections.abc import Iterable, Sequence

from spanread.metrics.resampling import Interval

_LEFT, _TOP, _WIDTH, _HEIGHT = 46, 14, 400, 230

Point = tuple[float, float]  # from 0 to 1, and from 0 to 100


def meter(value: float, interval: Interval | None = None) -> str:
    """A score on a line from 0 to 100, with whiskers for its interval."""
    parts = '<rect class="track" y="4" width="100%" height="6" rx="3"/>'
    parts += f'<rect class="fill" y="4" width="{value:.1f}%" height="6" rx="3"/>'
    if interval:
        low, high = (f"{edge:.1f}%" for edge in interval)
        for x1, y1, x2, y2 in (low, 7, high, 7), (low, 1, low, 13), (high, 1, high, 13):
            parts += f'<line class="whisker" x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}"/>'
    return f'<svg class="meter" aria-hidden="true">{parts}</svg>'


def figure(
    title: str, across: str, drawn: Iterable[str], legend: dict[str, str], caption: str
) -> str:
    """A plot of percentages against a score. `legend` names each style that is drawn."""
    grid = []
    for step in range(6):
        _, y = _place((0, step * 20))
        grid += [
            line([(0, step * 20), (1, step * 20)], "grid"),
            f'<text x="{_LEFT - 8}" y="{y + 4}" text-anchor="end">{step * 20}</text>',
            text((step / 5, 0), f"{step / 5:g}", down=18),
        ]
    keys = "".join(
        f'<li><svg aria-hidden="true"><path class="{style}" d="M0 6H26"/></svg>{name}</li>'
        for style, name in legend.items()
    )
    return (
        f'<figure><h3>{title}</h3><svg class="plot" role="img" aria-label="{title}" '
        f'viewBox="0 0 {_LEFT + _WIDTH + 14} {_TOP + _HEIGHT + 42}">'
        f"{''.join([*grid, text((0.5, 0), across, down=36), *drawn])}</svg>"
        f'<ul class="legend">{keys}</ul><figcaption>{caption}</figcaption></figure>'
    )


def line(points: Sequence[Point], style: str) -> str:
    path = " ".join("{},{}".format(*_place(point)) for point in points)
    return f'<polyline class="{style}" points="{path}"/>'


def dot(point: Point, style: str, tip: str) -> str:
    x, y = _place(point)
    return f'<circle class="{style}" cx="{x}" cy="{y}" r="4"><title>{tip}</title></circle>'


def bar(start: float, end: float, height: float) -> str:
    (left, top), (right, bottom) = _place((start, height)), _place((end, 0))
    return f'<path class="bar" d="M{left + 2} {bottom}V{top}H{right - 2}V{bottom}"/>'


def text(point: Point, words: str, down: int) -> str:
    x, y = _place(point)
    return f'<text x="{x}" y="{y + down}" text-anchor="middle">{words}</text>'


def _place(point: Point) -> Point:
    return round(_LEFT + _WIDTH * point[0], 1), round(_TOP + _HEIGHT * (1 - point[1] / 100), 1)
