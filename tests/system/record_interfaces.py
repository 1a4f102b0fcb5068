"""The work of tools/record-interfaces, once that has built and installed Hydra."""

import sys
from pathlib import Path

import interfaces
import interop
import wire
from support import run


def write_command_list():
    page = interfaces.COMMAND_LIST_PAGE
    table = interfaces.reference("markdown")
    page.write_text(interfaces.COMMAND_LIST.sub(lambda _: table, page.read_text()))


def refuse_breaks(current, address):
    found = [line for release in interfaces.releases() for kind in current
             for line in interfaces.breaks(interfaces.read_facts(release, kind), current[kind])]
    for path in interfaces.RECORDS.glob("*/wire/*.gz"):
        try:
            wire.play_to_server(address, wire.load(path))
            wire.play_to_client(path.stem, wire.load(path))
        except (AssertionError, OSError) as error:
            found.append(f"{path}: {error}")
    if found:
        sys.exit("\n".join([*found, "Nothing is recorded, since these break what was. Mend them, "
                            "or if this version is unreleased pass --allow-breaks."]))


def record(prefix, allows_breaks):
    def is_due(path):
        """What a release sent and built stays, or today's build would be compared with itself."""
        return allows_breaks or not path.exists()

    version = run([prefix / "bin/hydractl", "--version"]).stdout.split()[1]
    release = interfaces.RECORDS / version
    current = {kind: find(prefix) for kind, find in interfaces.KINDS.items()}
    with interop.serving("hydra") as server:
        if not allows_breaks:
            refuse_breaks(current, server.address)
        conversations = {path: wire.record(case, server.address) for case in wire.CASES
                         if is_due(path := release / "wire" / f"{case}.gz")}
    (release / "wire").mkdir(parents=True, exist_ok=True)
    for path, pieces in conversations.items():
        wire.save(path, pieces)
    for kind, facts in current.items():
        interfaces.write_facts(release, kind, facts)
    if is_due(release / "program.tar.gz"):
        interfaces.record_program(release, prefix)
    print(f"recorded {release}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        record(Path(sys.argv[1]), "--allow-breaks" in sys.argv)
    write_command_list()
