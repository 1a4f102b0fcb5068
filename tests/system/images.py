"""The guest image that tests share."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

MAKE_IMAGE = Path(__file__).resolve().parents[2] / "tools" / "make-image"


def cached_image() -> Path:
    """The directory that tools/make-image built, kept until that script changes. Only read it."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hydra-tools"
    directory = cache / f"image-{hashlib.sha256(MAKE_IMAGE.read_bytes()).hexdigest()[:16]}"
    cache.mkdir(parents=True, exist_ok=True)
    with open(cache / "image.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not directory.exists():
            draft = directory.with_suffix(".part")
            shutil.rmtree(draft, ignore_errors=True)
            subprocess.run([MAKE_IMAGE, draft], check=True, timeout=600)
            draft.rename(directory)
    return directory
