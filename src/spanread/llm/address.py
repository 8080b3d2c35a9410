"""Validating an endpoint's URL, and choosing the API key that may be sent to it."""

import os
import re
from urllib.parse import urlsplit

from spanread.errors import DataError

KEY = "SPANREAD_LLM_KEY"
_OPENAI = "https://api.openai.com"
_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")


def base_url(url: str) -> str:
    """Return the base URL, which is safe to show. Errors do not quote it: it may hold a key."""
    if re.search(r"[@?#]", url):
        raise DataError(
            "The --llm address has a user name, password or query in it. Give the bare address, "
            f"and put the key in the environment variable {KEY}."
        )
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or re.search(r"[\s\x00-\x1f\x7f]", url.strip()):
        raise DataError("The --llm address is not a URL. Give one like http://localhost:8080/v1.")
    return parts.geturl().rstrip("/").removesuffix("/chat/completions")


def is_openai(url: str) -> bool:
    """Whether the OPENAI_ variables were set with this host in mind."""
    expected = os.environ.get("OPENAI_BASE_URL") or _OPENAI
    return url.lower().split("/")[:3] == expected.lower().split("/")[:3]


def key_for(url: str) -> tuple[str, str]:
    """The variable that holds this endpoint's key, and the key, which may be empty.

    OPENAI_API_KEY leaves this machine only for the host that it belongs to.
    """
    shared = is_openai(url) or _LOOPBACK.fullmatch(urlsplit(url).hostname or "")
    for name in (KEY, "OPENAI_API_KEY") if shared else (KEY,):
        if key := os.environ.get(name, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise DataError(f"{name} has characters that no key has. Set it again.")
            return name, key
    return KEY, ""
