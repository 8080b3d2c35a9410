"""Equations in MathML."""

import re
from typing import Any

from spanread.documents.equations import fraction, line, root, scripts

_ACCENTS = {
    "¯": "\u0304",
    "‾": "\u0304",
    "^": "\u0302",
    "~": "\u0303",
    "˙": "\u0307",
    "→": "\u20d7",
}


def from_mathml(equation: Any) -> str:
    return line(_mathml(equation))


def _mathml(node: Any) -> str:
    if node.tag in ("annotation", "annotation-xml", "mphantom"):
        return ""
    children = [child for child in node.iter() if child.is_element_node]
    if not children:
        return " " if node.tag == "mspace" else str(node.text(strip=node.tag != "mtext"))
    parts, attributes = list(map(_mathml, children)), node.attributes
    match node.tag, parts:
        case "mfrac", [above, below]:
            thickness = attributes.get("linethickness") or ""
            return fraction(above, below, not re.fullmatch(r"0[a-z]*", thickness))
        case "msqrt", _:
            return root("".join(parts))
        case "mroot", [base, degree]:
            return root(base, degree)
        case "mover", [base, accent] if accent in _ACCENTS:
            return base + _ACCENTS[accent]
        case "msup" | "mover", [base, above]:
            return scripts(base, above=above)
        case "msub" | "munder", [base, below]:
            return scripts(base, below)
        case "msubsup" | "munderover", [base, below, above]:
            return scripts(base, below, above)
        case "mmultiscripts", [base, *rest]:
            tags = [child.tag for child in children[1:]]
            at = tags.index("mprescripts") if "mprescripts" in tags else len(tags)
            return scripts("", *rest[at + 1 : at + 3]) + scripts(base, *rest[:at][:2])
        case "mfenced", _:
            opening, closing = attributes.get("open", "("), attributes.get("close", ")")
            return f"{opening or ''}{', '.join(parts)}{closing or ''}"
        case "mtable", _:
            return "; ".join(parts)
        case "mtr" | "mlabeledtr", _:
            return ", ".join(parts)
    return "".join(parts)
