"""What the controls of a form show."""

from typing import Any

from spanread.documents.blocks import TICKS

CONTROLS = ("input", "select", "textarea")


def is_tick(control: Any) -> bool:
    return _kind(control) in ("checkbox", "radio")


def shown_value(control: Any) -> str:
    """The value, tick or chosen options. A password is never shown, nor is a placeholder."""
    attributes = control.attributes
    if is_tick(control):
        return TICKS["checked" in attributes]
    if control.tag == "textarea":
        return str(control.text()).strip()
    if control.tag == "input":
        unseen = _kind(control) in ("hidden", "password", "image", "file")
        return "" if unseen else " ".join((attributes.get("value") or "").split())
    chosen = control.css("option[selected]")
    if "multiple" not in attributes:
        is_menu = attributes.get("size") in (None, "0", "1")
        chosen = chosen[-1:] or (control.css("option:not([disabled])")[:1] if is_menu else [])
    texts = (option.attributes.get("label") or option.text() for option in chosen)
    return ", ".join(" ".join(text.split()) for text in texts)


def _kind(control: Any) -> str:
    return (control.attributes.get("type") or "").lower()
