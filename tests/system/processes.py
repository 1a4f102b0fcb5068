"""Looking at processes through /proc."""

import os
from pathlib import Path

from support import wait_for


def process_status(pid):
    """The fields of /proc/PID/status, or None if the process is gone."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except (FileNotFoundError, ProcessLookupError):
        return None
    return {key: value.strip() for key, value in (line.split(":", 1) for line in lines)}


def is_running(pid):
    status = process_status(pid)
    return bool(status) and not (status["State"].startswith("Z") and status["Threads"] == "1")


def wait_until_gone(pids):
    wait_for(lambda: not any(map(is_running, pids)), f"processes {pids} to end")


def descendants(pid):
    """The names of the live processes beneath one, by their ids."""
    found = {}
    try:
        children = [int(child) for thread in os.listdir(f"/proc/{pid}/task")
                    for child in Path(f"/proc/{pid}/task/{thread}/children").read_text().split()]
    except (FileNotFoundError, ProcessLookupError):
        return found
    for child in filter(is_running, children):
        try:
            found[child] = Path(f"/proc/{child}/comm").read_text().strip()
        except (FileNotFoundError, ProcessLookupError):
            continue
        found.update(descendants(child))
    return found
