"""Images that the library accepts and that no node here can start, so that their jobs wait."""

import platform

FOREIGN = "aarch64" if platform.machine() == "x86_64" else "x86_64"


def stand_in_image(directory):
    """Each directory gives another digest."""
    directory.mkdir()
    (directory / "image.ini").write_text(f"architecture = {FOREIGN}\n")
    (directory / "kernel").write_text(directory.name)
    (directory / "disk.raw").write_bytes(bytes(512))
    return directory
