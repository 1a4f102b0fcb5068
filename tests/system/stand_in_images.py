"""Images that the library accepts but that cannot boot. Jobs for a FOREIGN one wait for ever."""

import platform

FOREIGN = "aarch64" if platform.machine() == "x86_64" else "x86_64"


def stand_in_image(directory, architecture=FOREIGN):
    """Each directory gives another digest."""
    directory.mkdir()
    (directory / "image.ini").write_text(f"architecture = {architecture}\n")
    (directory / "kernel").write_text("\x7fELF" + directory.name)
    (directory / "disk.raw").write_bytes(bytes(512))
    return directory
