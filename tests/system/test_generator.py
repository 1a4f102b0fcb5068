"""protoc-gen-hydra as a program: whatever it accepts compiles, and the rest gets a clear error."""

import os
import random
import re
import shutil
from pathlib import Path

import pytest

from support import BIN, CHECKOUT, program, run

PROTOS = CHECKOUT / "tests/codegen/protos"
LIBC_HEADER = CHECKOUT / "tests/codegen/libc.h"
GRPC_PROTOS = Path("/usr/share/grpc-proto")
SYSTEM_PROTOS = Path("/usr/include")
EXTENSIONS = [".hydra.c", ".hydra.h", ".pb-c.c", ".pb-c.h"]
PROTO3 = 'syntax = "proto3";\n'
PROTO2 = 'syntax = "proto2";\n'


def generate(root, names, out, *flags, **options):
    out.mkdir(exist_ok=True)
    return run([shutil.which("protoc"), f"--plugin={program('codegen/protoc-gen-hydra')}",
                f"--hydra_out={out}", f"-I{root}", *flags, *names], **options)


def generate_texts(directory, texts, *flags, **options):
    """Generates from {file name: content} into directory/out."""
    for name, text in texts.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    return generate(directory, texts, directory / "out", *flags, **options)


def compile_text(out, text, *command, **options):
    return run([*command, "-Wall", "-Wextra", "-Werror", "-fsyntax-only", f"-I{out}",
                f"-I{CHECKOUT}/rpc/include", f"-I{BIN}/codegen/well_known_generated", "-"],
               input=text, **options)


def assert_compiles(out):
    """As strict C11; and after all of libc's headers, as GNU C and as C++."""
    libc = ["-D_GNU_SOURCE", "-include", LIBC_HEADER]
    for header in out.rglob("*.hydra.h"):
        stem = str(header.relative_to(out)).removesuffix(".hydra.h")
        sources = f'#include "{stem}.pb-c.c"\n#include "{stem}.hydra.c"\n'
        compile_text(out, sources, "cc", "-xc", "-std=c11", "-pedantic")
        compile_text(out, sources, "cc", "-xc", "-std=gnu11", *libc)
        macros = re.findall(r"^#define (\w+__INIT) ", (out / f"{stem}.pb-c.h").read_text(), re.M)
        types = re.findall(r"^struct  (\w+)$", (out / f"{stem}.pb-c.h").read_text(), re.M)
        uses = "".join(f"{type} *use{i}() {{ static {type} m = {macro}; return &m; }}\n"
                       for i, (type, macro) in enumerate(zip(types, macros, strict=True)))
        compile_text(out, f'#include "{stem}.hydra.h"\n{uses}', "c++", "-xc++")


def protos_under(root):
    return sorted(str(path.relative_to(root)) for path in root.rglob("*.proto"))


def contents(directory):
    return {path.relative_to(directory): path.read_bytes()
            for path in directory.rglob("*") if path.is_file()}


def test_awkward_files_compile(tmp_path):
    names = protos_under(PROTOS)
    generate(PROTOS, names, tmp_path)
    assert {str(path) for path in contents(tmp_path)} == {
        name.removesuffix(".proto") + extension for name in names for extension in EXTENSIONS}
    assert_compiles(tmp_path)


def test_grpc_protos_compile(tmp_path):
    def has_imports(name):
        imports = re.findall(r'^import "(.*)";', (GRPC_PROTOS / name).read_text(), re.M)
        return all((GRPC_PROTOS / each).exists() or (SYSTEM_PROTOS / each).exists()
                   for each in imports)

    names = list(filter(has_imports, protos_under(GRPC_PROTOS)))
    assert len(names) > 20
    for name in names:
        generate(GRPC_PROTOS, [name], tmp_path)
    assert_compiles(tmp_path)


def test_output_is_the_same_however_the_files_are_given(tmp_path):
    names = protos_under(PROTOS)
    generate(PROTOS, names, tmp_path / "together")
    for name in reversed(names):
        generate(PROTOS, [name], tmp_path / "apart")
    assert contents(tmp_path / "together") == contents(tmp_path / "apart")


def libc_names():
    """Every word in the C library's headers, and every macro that they and the compiler define."""
    text = run(["cc", "-D_GNU_SOURCE", "-E", "-P", "-dD", LIBC_HEADER]).stdout
    return sorted(set(re.findall(r"\b[A-Za-z_]\w*", text)))


def test_libc_names_work_as_fields_and_handlers(tmp_path):
    names = [name for name in libc_names() if name.islower()]
    assert {"errno", "linux", "st_mtime", "__attribute__", "while"} <= set(names)
    fields = "".join(f"optional int32 {name} = {20000 + i};\n" for i, name in enumerate(names))
    macros = run(["cc", "-D_GNU_SOURCE", "-E", "-dM", LIBC_HEADER]).stdout
    methods = "".join(f"rpc {name}(.Fields) returns (.Fields);\n"
                      for name in re.findall(r"^#define ([a-z_0-9]+)\b", macros, re.M))
    generate_texts(tmp_path, {
        "fields.proto": f"{PROTO2}message Fields {{{fields}}} service All {{{methods}}}"})
    assert_compiles(tmp_path / "out")


def test_libc_names_work_as_types_and_stubs(tmp_path):
    names = libc_names()
    types = [name for name in names if re.fullmatch(r"_?[A-Z][A-Za-z0-9]*", name)]
    services = {}
    for name in names:
        if match := re.fullmatch(r"([a-z][a-z0-9]*)_([a-z0-9_]+)", name):
            if not match[2][0].isdigit():
                services.setdefault(match[1], []).append(match[2])
    assert "FILE" in types and "create" in services["timer"]
    text = "".join(f"enum {name[1:]}_ {{ V{i} = 0; }}\n" if name[0] == "_" else
                   f"message {name} {{}}\n" for i, name in enumerate(types))
    for service, methods in services.items():
        rpcs = "".join(f"rpc {method}(.FILE) returns (.FILE);\n" for method in methods)
        text += f"service {service} {{{rpcs}}}\n"
    generate_texts(tmp_path, {"globals.proto": PROTO3 + text})
    assert_compiles(tmp_path / "out")


class RandomFile:
    """A valid proto2 file, named from a few words that generated names are also made of."""

    WORDS = ("a b init case has set clear find n base default value descriptor entry not class "
             "get reply async call send wait stream method serve handlers blocking hydra").split()

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.types = ["int32", "string", "bytes", "double"]
        self.messages = []

    def name(self, taken):
        """Names that differ only in case or underscores are welcome; equal ones are not."""
        while True:
            words = self.random.choices(self.WORDS, k=self.random.choice([1, 1, 2, 2, 3]))
            words = map(self.random.choice([str.lower, str.lower, str.title, str.upper]), words)
            name = self.random.choice(["_", "_", "", "__"]).join(words)
            name += self.random.choice(["", "", "", "_"])
            name = self.random.choice(["_", "__"] + 20 * [""]) + name
            if name not in taken and not name.endswith("Entry") and name != "stream":
                taken.add(name)
                return name

    def enum(self, scope, taken):
        name = self.name(taken)
        self.types.append(f"{scope}.{name}")
        values = "".join(f"{self.name(taken)} = {i}; " for i in range(4))
        return f"enum {name} {{ {values}}}\n"

    def field(self, taken, number, labels):
        label, kind = self.random.choice(labels), self.random.choice(self.types)
        default = ' [default = "x"]' if label != "repeated" and kind in ("string", "bytes") else ""
        return f"{label} {kind} {self.name(taken)} = {number}{default};\n"

    def message(self, scope, outer, depth):
        name, taken = self.name(outer), set()
        self.types.append(f"{scope}.{name}")
        self.messages.append(self.types[-1])
        body = self.enum(f"{scope}.{name}", taken)
        body += "".join(self.message(f"{scope}.{name}", taken, depth - 1) for _ in range(2 * depth))
        body += "".join(self.field(taken, i, ["optional", "repeated"]) for i in range(1, 20))
        for first in (30, 40):
            cases = "".join(self.field(taken, first + i, [""]) for i in range(4))
            body += f"oneof {self.name(taken)} {{ {cases}}}\n"
        body += f"map<string, {self.random.choice(self.types)}> {self.name(taken)} = 50;\n"
        return f"message {name} {{\n{body}}}\n"

    def service(self, outer):
        def side():
            return self.random.choice(["", "stream "]) + self.random.choice(self.messages)

        taken = set()
        methods = "".join(f"rpc {self.name(taken)}({side()}) returns ({side()});\n"
                          for _ in range(40))
        return f"service {self.name(outer)} {{\n{methods}}}\n"

    def text(self):
        package, taken = self.random.choice(["", "hydra", "a.B"]), set()
        scope = f".{package}" if package else ""
        return (PROTO2 + (f"package {package};\n" if package else "") +
                "".join(self.message(scope, taken, 1) for _ in range(12)) +
                "".join(self.service(taken) for _ in range(6)))


@pytest.mark.parametrize("seed", range(int(os.environ.get("HYDRA_GENERATOR_SEEDS", 6))))
def test_random_colliding_names_compile(tmp_path, seed):
    generate_texts(tmp_path, {"random.proto": RandomFile(seed).text()})
    assert_compiles(tmp_path / "out")


def test_appending_renames_nothing(tmp_path):
    def declarations(fields, methods):
        generate_texts(tmp_path, {"a.proto": f"""{PROTO3}
            message M {{ int32 n_cpus = 1; {fields} }}
            service S {{ rpc GetReply(M) returns (M); {methods} }}"""})
        return {line for name in ("a.pb-c.h", "a.hydra.h")
                for line in (tmp_path / "out" / name).read_text().splitlines()
                if line.endswith(";")}

    before = declarations("", "")
    after = declarations("repeated int32 cpus = 2;", "rpc Get(M) returns (M);")
    assert before < after
    assert {"  int32_t *cpus_;", "extern const hydra_method s_get__method;"} <= after


@pytest.mark.parametrize("name, symbol", [
    ("9 lives+$.proto", "file_9_lives___proto"),
    ("a*/größe.proto", "a__grc3b6c39fe_proto"),
    ("hydra.proto", "hydra_proto_"),
    ("no_extension", "no_extension_proto"),
])
def test_any_file_name_works(tmp_path, name, symbol):
    generate_texts(tmp_path, {
        name: PROTO3 + "message M {} service S { rpc Do(M) returns (M); }",
        "user.proto": f'{PROTO3}import "{name}"; message User {{ M m = 1; }}'})
    assert_compiles(tmp_path / "out")
    assert f"&{symbol}," in (tmp_path / "out/user.pb-c.c").read_text()


def test_comments_stay_comments(tmp_path):
    comment = "// one \u202e two \x1b[0m */ #error three ??/\r\n"
    generate_texts(tmp_path, {"a.proto": f"""{PROTO3}{comment}message M {{}}
        {comment}service S {{\n{comment}rpc Do(M) returns (M); }}"""})
    assert_compiles(tmp_path / "out")
    for name in ("a.pb-c.h", "a.hydra.h"):
        assert "one  two [0m * / #error three" in (tmp_path / "out" / name).read_text()


def test_comments_stay_with_the_fields_after_a_group(tmp_path):
    generate(PROTOS, ["legacy.proto"], tmp_path)
    header = (tmp_path / "legacy.pb-c.h").read_text()
    assert re.search(r"After the groups\.\s+\*/\s+char \*query;", header)
    assert re.search(r"After a nested group\.\s+\*/\s+char \*url;", header)


@pytest.mark.parametrize("texts, message", [
    ({"a.proto": PROTO2 + """import "google/protobuf/descriptor.proto";
         extend google.protobuf.FieldOptions { optional group G = 5000 { optional int32 n = 1; } }
         message M { optional int32 f = 1 [(g).n = 1]; }"""},
     "a.proto: M.f: protobuf-c cannot read a custom option"),
    ({"a.proto": PROTO2 + r'message M { optional string s = 1 [default = "a\0b"]; }'},
     "a.proto: M.s: a C string cannot hold the NUL"),
    ({"a.proto": PROTO3 + "message _1 {}"}, "a.proto: _1: its C name would not begin"),
    ({"a.proto": PROTO3 + 'import "protobuf-c/protobuf-c.proto";'
                          'option (pb_c_file).c_package = "a b";'}, "a.proto: c_package:"),
    ({"a.proto": PROTO3 + f"message M {{}} service S {{ rpc {'x' * 1023}(M) returns (M); }}"},
     "at most 1024 bytes"),
    ({'a"b.proto': PROTO3}, 'a"b.proto: #include cannot name'),
    ({"a.proto": PROTO3 + "message FooBar {}", "b.proto": PROTO3 + "message foo_bar {}",
      "c.proto": PROTO3 + 'import "a.proto"; import "b.proto";'},
     "c.proto: FooBar in a.proto and foo_bar in b.proto both need the C name"),
])
def test_what_cannot_be_supported_is_named(tmp_path, texts, message):
    assert message in generate_texts(tmp_path, texts, expect=1).stderr
    assert not contents(tmp_path / "out")


def test_an_unknown_option_is_refused(tmp_path):
    result = generate_texts(tmp_path, {"a.proto": PROTO3}, "--hydra_opt=fast", expect=1)
    assert 'unknown option "fast"' in result.stderr


def test_protoc_gen_c_is_found_without_path(tmp_path):
    generate_texts(tmp_path, {"a.proto": PROTO3}, env={"PATH": str(tmp_path)})
    assert len(contents(tmp_path / "out")) == len(EXTENSIONS)


def test_a_broken_protoc_gen_c_is_blamed(tmp_path):
    (tmp_path / "protoc-gen-c").symlink_to(shutil.which("false"))
    result = generate_texts(tmp_path, {"a.proto": PROTO3}, env={"PATH": str(tmp_path)}, expect=1)
    assert "protobuf-c-compiler" in result.stderr


@pytest.mark.parametrize("statement, complaint", [
    ("log_now_reply(call, &event);", "incompatible-pointer-types"),
    ("log_append_reply(call, NULL);", "incompatible-pointer-types"),
    ("log_now(NULL, NULL, NULL, NULL);", "unused-result"),
])
def test_misuse_does_not_compile(tmp_path, statement, complaint):
    generate(PROTOS, ["well-known.proto"], tmp_path)
    result = run(["cc", "-xc", "-Werror", "-S", "-o", tmp_path / "misuse.s", f"-I{tmp_path}",
                  f"-I{CHECKOUT}/rpc/include", f"-I{BIN}/codegen/well_known_generated", "-"],
                 input='#include "well-known.hydra.h"\n'
                       f"void misuse(log_now_call *call, Event event) {{ {statement} }}", expect=1)
    assert complaint in result.stderr
