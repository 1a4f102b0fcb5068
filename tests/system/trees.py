"""Making directory trees for tests, and comparing them."""

import os
import stat


def make_tree(root, files):
    """Writes {name: text or bytes} under `root`, and returns it."""
    root.mkdir(parents=True, exist_ok=True)
    for name, contents in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(os.fsencode(contents))
    return root


def describe(root):
    """Each entry's mode, with a file's contents or a link's target."""
    found = {}
    for parent, directories, files in os.walk(root):
        for name in directories + files:
            path = root / parent / name
            mode = path.lstat().st_mode
            contents = (os.readlink(path) if stat.S_ISLNK(mode)
                        else path.read_bytes() if stat.S_ISREG(mode) else None)
            found[str(path.relative_to(root))] = (stat.filemode(mode), contents)
    return found
