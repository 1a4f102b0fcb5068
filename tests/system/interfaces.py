"""The interfaces that releases have recorded in tests/compatibility, and what breaks them.

An interface is a set of facts. A later release may add facts, but neither change nor drop one.
"""

import re
import tarfile
import tempfile
from pathlib import Path

from google.protobuf import descriptor_pb2

import c_interface
import generated_interface
from support import CHECKOUT, program, run

RECORDS = CHECKOUT / "tests/compatibility"
DAEMONS = ["hydra-manager", "hydra-node"]
COMMAND_LIST_PAGE = CHECKOUT / "docs/hydractl.md"
COMMAND_LIST = re.compile(r"^\| Command \| What it does \|\n(\|.*\n)+", re.M)
KEPT_SAMPLE = "samples/notes"
Field = descriptor_pb2.FieldDescriptorProto


def releases():
    return sorted(path.parent for path in RECORDS.glob("*/c.txt"))


def parse(text):
    return dict(line.split(": ", 1) for line in text.splitlines())


def reference(form):
    return run([program("hydractl/reference/reference"), form]).stdout


def command_facts(prefix):
    found = parse(reference("facts"))
    for daemon in DAEMONS:
        text = run([prefix / "bin" / daemon, "--help"]).stdout
        for heading in re.findall(r"^  (--.*?)(?:  |$)", text, re.M):
            for flag, placeholder in re.findall(r"(?:^|, )(--[\w-]+)( \S)?", heading):
                found[f"{daemon} {flag}"] = "value" if placeholder else "switch"
    return found


def describe_field(field, message):
    words = [Field.Label.Name(field.label), field.type_name or Field.Type.Name(field.type)]
    if field.HasField("oneof_index"):
        words.append(f"in {message.oneof_decl[field.oneof_index].name}")
    return f"{' '.join(words)} = {field.number}, in JSON {field.json_name}"


def type_facts(scope, messages, enums, file):
    for enum in enums:
        yield f"enum {scope}.{enum.name}", f"in {file}"
        for constant in enum.value:
            yield f"value {scope}.{enum.name}.{constant.name}", str(constant.number)
    for message in messages:
        name = f"{scope}.{message.name}"
        yield f"message {name}", f"in {file}"
        for field in message.field:
            yield f"field {name}.{field.name}", describe_field(field, message)
        yield from type_facts(name, message.nested_type, message.enum_type, file)


def proto_facts(prefix):
    root = prefix / "share/hydra/proto"
    with tempfile.TemporaryDirectory() as scratch:
        compiled = Path(scratch) / "descriptors"
        run(["protoc", f"-I{root}", "-o", compiled, *root.glob("hydra/*/*.proto")])
        files = descriptor_pb2.FileDescriptorSet.FromString(compiled.read_bytes()).file
    found = {}
    for file in files:
        found[f"file {file.name}"] = file.syntax or "proto2"
        found.update(type_facts(file.package, file.message_type, file.enum_type, file.name))
        for service in file.service:
            for method in service.method:
                found[f"method {file.package}.{service.name}/{method.name}"] = (
                    f"{'stream ' * method.client_streaming}{method.input_type} returns "
                    f"{'stream ' * method.server_streaming}{method.output_type} in {file.name}")
    return found


KINDS = {"c": c_interface.facts, "generated": generated_interface.facts, "proto": proto_facts,
         "commands": command_facts}


def breaks(recorded, current):
    return [f"{name}: expected {old}, but it is {current.get(name, 'gone')}"
            for name, old in sorted(c_interface.allow_growth(recorded, current).items())
            if current.get(name) != old]


def read_facts(release, kind):
    return parse((release / f"{kind}.txt").read_text())


def write_facts(release, kind, facts):
    (release / f"{kind}.txt").write_text(
        "".join(f"{name}: {text}\n" for name, text in sorted(facts.items())))


def record_program(release, prefix):
    """Keeps a sample that makes every kind of call, with today's stubs and headers."""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        run(["protoc", f"--plugin={prefix}/bin/protoc-gen-hydra", f"--hydra_out={root}",
             f"{KEPT_SAMPLE}/notes.proto"], cwd=CHECKOUT)
        run(["cp", *(CHECKOUT / KEPT_SAMPLE).glob("*.c"), CHECKOUT / KEPT_SAMPLE / "notes.proto",
             root / KEPT_SAMPLE])
        run(["cp", "--parents", *(path.relative_to(prefix)
                                  for path in prefix.glob("include/hydra/*.h")), root], cwd=prefix)
        run(["tar", "--sort=name", "--mtime=@0", "--owner=0", "--group=0", "--numeric-owner",
             "-czf", release / "program.tar.gz", "-C", root, "."])


def unpack_program(release, directory):
    with tarfile.open(release / "program.tar.gz") as archive:
        archive.extractall(directory)
