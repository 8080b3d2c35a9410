"""This machine's processor and memory."""

import ctypes
import hashlib
import platform
import re
import sys
from pathlib import Path


def cores() -> int:
    """How many cores this process may use, given its affinity and its container's CPU quota."""
    from joblib import cpu_count

    return int(cpu_count())


def release_memory() -> None:
    """Make glibc return freed memory. It would otherwise keep a second copy of the weights."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def processor() -> str:
    """A name that two machines share only if their processors have the same instructions."""
    digest = hashlib.sha256(repr(_processor_facts()).encode()).hexdigest()
    return f"{platform.machine()}-{digest[:12]}"


def multiplies_bytes() -> bool:
    """Whether the processor has VNNI. Without it int8 is no faster, and its sums can overflow."""
    return any(re.search(r"\bavx(512)?_vnni\b", fact) for fact in _processor_facts())


def _processor_facts() -> list[str]:
    described = Path("/proc/cpuinfo")
    if not described.exists():  # Without the flags, the name is valid for this machine alone.
        return sorted({platform.processor(), platform.node()})
    pattern = r"^(?:model name|flags|Features|CPU part)\s*:.*"
    return sorted(set(re.findall(pattern, described.read_text(), re.M)))
