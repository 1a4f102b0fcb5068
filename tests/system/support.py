"""Helpers that every system test shares: finding programs, running them and waiting."""

import os
import select
import subprocess
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("HYDRA_BIN", CHECKOUT / "bazel-bin")).resolve()

# Only a test that is about to fail waits this long.
DEADLINE_SECONDS = 60

# A look often runs a program, so a long wait looks less and less often.
POLL_SECONDS = 0.02
LONGEST_POLL_SECONDS = 0.25


def program(path):
    """The built program at `path` under HYDRA_BIN, such as "hydractl/hydractl"."""
    found = BIN / path
    assert found.is_file(), f"{found} is missing: build it, or set HYDRA_BIN"
    return str(found)


def run(argv, expect=0, **options):
    """Runs a program to its end and checks its exit status, unless `expect` is None."""
    options = {"text": True, "timeout": DEADLINE_SECONDS, **options}
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run([os.fsdecode(word) for word in argv], capture_output=True, **options)
    assert expect in (None, result.returncode), (
        f"{argv} exited with {result.returncode}\n{result.stdout[-2000:]}\n{result.stderr[-2000:]}")
    return result


def wait_for(condition, what, seconds=DEADLINE_SECONDS):
    """Returns the first true result of `condition()`, or fails at the deadline."""
    began = time.monotonic()
    while True:
        result = condition()
        if result:
            return result
        waited = time.monotonic() - began
        assert waited < seconds, f"timed out waiting for {what}"
        time.sleep(min(max(waited / 5, POLL_SECONDS), LONGEST_POLL_SECONDS))


def stop(process):
    """Ends a process that the test started, and returns its exit status."""
    process.terminate()
    try:
        return process.wait(DEADLINE_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
        raise


def wait_for_lines(file, count):
    """Waits until a file that tasks append to has `count` lines, and returns them."""
    wait_for(lambda: file.exists() and file.read_text().count("\n") >= count, f"lines in {file}")
    return file.read_text().splitlines()


def read_until(stream, wanted):
    seen = b""
    while wanted not in seen:
        assert select.select([stream], [], [], DEADLINE_SECONDS)[0], seen
        piece = os.read(stream.fileno(), 4096)
        assert piece, seen
        seen += piece
    return seen
