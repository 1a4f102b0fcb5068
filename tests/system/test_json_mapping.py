"""Hydra's wire and JSON forms against Python's protobuf, on seeded random messages."""

import importlib.util
import json
import math
import os
import random
import struct

import pytest
from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor as Field

from support import CHECKOUT, program, run

MESSAGES = 10000
DEEPEST = 2
CHARACTERS = "ab Z\"\\/\n\t\x01\x7f\x9b\xe9\u2028\uffff\U0001f40d"
INTEGER_RANGES = {
    Field.CPPTYPE_INT32: (-2**31, 2**31 - 1),
    Field.CPPTYPE_INT64: (-2**63, 2**63 - 1),
    Field.CPPTYPE_UINT32: (0, 2**32 - 1),
    Field.CPPTYPE_UINT64: (0, 2**64 - 1),
}


class Filler:
    """Fills messages with random values."""

    def __init__(self, protos):
        self.random = random.Random(1)
        self.protos = protos
        self.filled = set()

    def real(self, layout):
        if self.random.random() < 0.3:
            return self.random.choice([0.0, -0.0, 1.0, 0.5, math.inf, -math.inf, math.nan])
        value, = struct.unpack(layout, self.random.randbytes(struct.calcsize(layout)))
        return math.nan if math.isnan(value) else value

    def text(self):
        return "".join(self.random.choices(CHARACTERS, k=self.random.randrange(8)))

    def scalar(self, field):
        if field.cpp_type in INTEGER_RANGES:
            low, high = INTEGER_RANGES[field.cpp_type]
            value = self.random.choice([low, high, self.random.randint(low, high)])
            return value >> self.random.choice([0, self.random.randrange(64)])
        return {
            Field.TYPE_DOUBLE: lambda: self.real("d"),
            Field.TYPE_FLOAT: lambda: self.real("f"),
            Field.TYPE_BOOL: lambda: self.random.random() < 0.5,
            Field.TYPE_ENUM: lambda: self.random.randint(-1, 2),
            Field.TYPE_STRING: self.text,
            Field.TYPE_BYTES: lambda: self.random.randbytes(self.random.randrange(8)),
        }[field.type]()

    def plain(self, depth):
        """A value that a Struct can hold."""
        choices = [None, True, self.random.uniform(-1e9, 1e9), self.text()]
        if depth < DEEPEST:
            choices += [[self.plain(depth + 1)], {self.text(): self.plain(depth + 1)}]
        return self.random.choice(choices)

    def well_known(self, message, name):
        nanos = self.random.randrange(10**9) // self.random.choice([1, 10**9]) // 1000 * 1000
        nanos += self.random.choice([0, self.random.randrange(1000)])
        if name == "Timestamp":
            message.seconds = self.random.randint(-62135596800, 253402300799)
            message.nanos = nanos
        elif name == "Duration":
            sign = self.random.choice([-1, 1])
            message.seconds = sign * self.random.choice([0, self.random.randrange(315576000000)])
            message.nanos = sign * nanos
        elif name == "FieldMask":
            message.paths.extend(self.random.sample(["a", "b_c.d_e", "f2"], 2))
        elif name == "Any":
            content = self.random.choice([self.protos.Item(), self.protos.Known().duration])
            self.fill(content, DEEPEST)
            message.Pack(content)
        else:
            value = self.plain(0)
            json_format.ParseDict({"Struct": {"k": value}, "ListValue": [value]}.get(name, value),
                                  message)

    def fill_map(self, entries, entry_type, depth):
        key_field, value_field = entry_type.fields
        for _ in range(self.random.randrange(4)):
            if value_field.message_type:
                self.fill(entries[self.scalar(key_field)], depth)
            else:
                entries[self.scalar(key_field)] = self.scalar(value_field)

    def fill_field(self, message, field, depth):
        self.filled.add(field)
        value = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            self.fill_map(value, field.message_type, depth)
        elif field.label == Field.LABEL_REPEATED:
            for _ in range(self.random.randrange(4)):
                if field.message_type:
                    self.fill(value.add(), depth)
                else:
                    value.append(self.scalar(field))
        elif field.message_type:
            value.SetInParent()
            self.fill(value, depth)
        else:
            setattr(message, field.name, self.scalar(field))

    def fill(self, message, depth=0):
        name = message.DESCRIPTOR.name
        if name in ("Timestamp", "Duration", "FieldMask", "Any", "Struct", "ListValue", "Value"):
            self.well_known(message, name)
            return message
        fields = message.DESCRIPTOR.fields
        for field in fields:
            if field.label == Field.LABEL_REQUIRED or self.random.random() < 6 / (len(fields) + 6):
                if depth < DEEPEST or not field.message_type:
                    self.fill_field(message, field, depth + 1)
        return message


@pytest.fixture(scope="module", params=[("everything", "Everything"), ("legacy", "Record")],
                ids=["proto3", "proto2"])
def messages(request, tmp_path_factory):
    stem, name = request.param
    directory = tmp_path_factory.mktemp("python_out")
    run(["protoc", f"-I{CHECKOUT}/tests/rpc/codec", f"--python_out={directory}",
         f"{stem}.proto"])
    spec = importlib.util.spec_from_file_location(stem, directory / f"{stem}_pb2.py")
    protos = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(protos)
    filler = Filler(protos)
    filled = [filler.fill(getattr(protos, name)()) for _ in range(MESSAGES)]
    for message_type in protos.DESCRIPTOR.message_types_by_name.values():
        assert set(message_type.fields) <= filler.filled
    return filled


def convert(direction, lines, name="Everything", **options):
    result = run([program("tests/rpc/codec/convert"), direction, name], encoding="utf-8",
                 input="".join(line + "\n" for line in lines), **options)
    converted = result.stdout.split("\n")[:-1]
    assert len(converted) == len(lines)
    return converted


def canonical(message):
    return message.SerializeToString(deterministic=True)


def spelling(value):
    """JSON without the values of its numbers, as Python gives some floats more digits."""
    if isinstance(value, dict):
        return {key: spelling(member) for key, member in value.items()}
    if isinstance(value, list):
        return list(map(spelling, value))
    return "a number" if type(value) in (int, float) else value


def test_hydra_writes_the_json_that_python_does(messages):
    texts = convert("to-json", [message.SerializeToString().hex() for message in messages],
                    messages[0].DESCRIPTOR.name)
    for message, text in zip(messages, texts):
        assert spelling(json.loads(text)) == spelling(json_format.MessageToDict(message)), text
        assert canonical(json_format.Parse(text, type(message)())) == canonical(message), text


def test_python_reads_the_wire_form_that_hydra_makes_of_its_json(messages):
    texts = [
        json.dumps(json_format.MessageToDict(message, preserving_proto_field_name=index % 2 == 0),
                   ensure_ascii=index % 3 == 0)
        for index, message in enumerate(messages)
    ]
    wires = convert("to-wire", texts, messages[0].DESCRIPTOR.name)
    for message, text, wire in zip(messages, texts, wires):
        assert canonical(type(message).FromString(bytes.fromhex(wire))) == canonical(message), text


def test_doubles_are_as_short_as_pythons():
    values = [2.0**power for power in range(-1074, 1024)]
    values += [random.Random(seed).random() for seed in range(2000)]
    texts = convert("to-json", ["09" + struct.pack("<d", value).hex() for value in values])
    for value, text in zip(values, texts):
        written = json.loads(text, parse_float=str, parse_int=str)["oneDouble"]
        assert float(written) == value
        assert len(significant_digits(written)) == len(significant_digits(repr(value))), written


def significant_digits(number):
    return number.split("e")[0].replace(".", "").strip("0")


def test_a_locale_with_a_decimal_comma_changes_nothing(tmp_path):
    run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "comma"])
    environment = {**os.environ, "LOCPATH": str(tmp_path), "LC_ALL": "comma"}
    text = '{"oneDouble":1.25,"oneFloat":0.5}'
    wire = convert("to-wire", [text], env=environment)
    assert convert("to-json", wire, env=environment) == [text]
