"""How much memory a process has used."""

from pathlib import Path


def peak_bytes() -> int:
    """This process's peak memory, on Linux. ``ru_maxrss`` would count its parent's too."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])
