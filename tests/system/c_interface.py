"""What a compiled program assumes of a prefix's headers and libraries, as facts {name: value}.

Types and layouts are the compiler's own, read from its debugging information.
"""

import re
import tempfile
from pathlib import Path

from elftools.elf.elffile import ELFFile

from support import run

# Each crosses to the library with its size, is only ever allocated by the library, or is compiled
# together with it.
GROWING_STRUCTS = {
    "hydra_call_options", "hydra_channel_options", "hydra_cluster_options",
    "hydra_embedded_options", "hydra_event", "hydra_instance", "hydra_interception",
    "hydra_json_options", "hydra_limits", "hydra_page", "hydra_peer", "hydra_run_options",
    "hydra_schema_method", "hydra_server_options", "hydra_stage", "hydra_tls_options",
}
# It is compiled into each program, so only the types of these members are promised.
EMBEDDED_CLIENT, EMBEDDED_CLIENT_MEMBERS = "hydra_embedded_client", {"options", "message"}
# A release is meant to change the first two. Of the others only the existence matters.
FREE_MACROS = re.compile(r"HYDRA_(VERSION|STUB_VERSION|STUBS_OF_\w+|\w+_H)")
OPAQUE_MACROS = re.compile(r"HYDRA_(API|MUST_USE|PRINTF|\w+_DECLARATIONS|\w+_INIT)")
OURS = re.compile(r"hydra_(?!_)|HYDRA_(?!_)|Google__|GOOGLE__")
PROBE = "probe_"
COMPILER = ["gcc", "-xc", "-std=c11", "-"]


def value(entry, attribute):
    found = entry.attributes.get(f"DW_AT_{attribute}")
    return found and (found.value.decode() if isinstance(found.value, bytes) else found.value)


def target(entry):
    return entry.get_DIE_from_attribute("DW_AT_type") if "DW_AT_type" in entry.attributes else None


def spell(entry):
    if entry is None:
        return "void"
    kind, inner = entry.tag.removeprefix("DW_TAG_"), target(entry)
    if value(entry, "name") and kind != "formal_parameter":
        return value(entry, "name")
    if kind == "subroutine_type":
        return f"{spell(inner)} ({', '.join(map(spell, entry.iter_children()))})"
    if kind == "array_type":
        return spell(inner) + "".join(f"[{(value(size, 'upper_bound') or 0) + 1}]"
                                      for size in entry.iter_children())
    suffixes = {"pointer_type": " *", "const_type": " const", "formal_parameter": ""}
    if kind in suffixes:
        return spell(inner) + suffixes[kind]
    return "..." if kind == "unspecified_parameters" else kind


def members(struct, start=0):
    for member in struct.iter_children():
        offset = start + (value(member, "data_member_location") or 0)
        if value(member, "name"):
            yield value(member, "name"), f"{spell(target(member))} at {offset}"
        else:
            yield from members(target(member), offset)


def entry_facts(entry, ours):
    name = value(entry, "name") or ""
    if entry.tag == "DW_TAG_enumeration_type":
        for constant in entry.iter_children():
            if ours.match(value(constant, "name")):
                yield f"constant {value(constant, 'name')}", str(value(constant, "const_value"))
    elif name.startswith(PROBE):
        yield f"type of {name.removeprefix(PROBE)}", spell(target(target(entry)))
    elif ours.match(name) and entry.tag == "DW_TAG_typedef":
        yield f"typedef {name}", spell(target(entry))
    elif ours.match(name) and name == EMBEDDED_CLIENT:
        for member in entry.iter_children():
            if value(member, "name") in EMBEDDED_CLIENT_MEMBERS:
                yield f"type of {name}.{value(member, 'name')}", spell(target(member))
    elif ours.match(name) and entry.tag == "DW_TAG_structure_type" and entry.has_children:
        yield f"size of {name}", str(value(entry, "byte_size"))
        for member, description in members(entry):
            yield f"member {name}.{member}", description


def compiled_facts(source, probed, include_directories, ours):
    """The types and constants of `source` that match `ours`, and the types of the names probed."""
    source += "".join(f"__typeof__({name}) *{PROBE}{name};\n" for name in probed)
    with tempfile.TemporaryDirectory() as scratch:
        compiled = Path(scratch) / "headers.o"
        run([*COMPILER, *(f"-I{directory}" for directory in include_directories), "-c", "-g",
             "-fno-eliminate-unused-debug-types", "-o", compiled], input=source)
        with compiled.open("rb") as file:
            return dict(fact for unit in ELFFile(file).get_dwarf_info().iter_CUs()
                        for entry in unit.get_top_DIE().iter_children()
                        for fact in entry_facts(entry, ours))


def code_of(header):
    return re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.S)


def functions_and_variables(code):
    """Their declarations start at the margin, and unlike those of types have no keyword."""
    return re.findall(r"^(?!typedef|struct|enum|\w+_DECLA?\w*$)\w[^;({]*?(\w+)[(;]", code, re.M)


def types_and_macros(code):
    types = re.findall(r"^(?:typedef [^;({]*?|\} )(hydra_\w+)[(;]", code, re.M)
    macros = re.findall(r"^#define (HYDRA_\w+)", code, re.M)
    return types + [name for name in macros if not FREE_MACROS.fullmatch(name)]


def included_by(header, include):
    """A program may rely on what a header brings with it, however indirectly."""
    rule = run([*COMPILER, f"-I{include}", "-MM"], input=f"#include <{header}>\n").stdout
    return set(re.findall(r"(?<=/)hydra/\w+\.h", rule)) - {str(header)}


def header_facts(include):
    """The messages of hydra/v1 are left out, since each program links its own copy of them."""
    found, source, probed = {}, "", []
    for header in sorted([*include.glob("hydra/*.h"), *include.glob("google/*/*.hydra.h")]):
        path, code = header.relative_to(include), code_of(header)
        found[f"header {path}"] = "installed"
        source += f"#include <{path}>\n"
        probed += functions_and_variables(code)
        for name in functions_and_variables(code) + types_and_macros(code):
            found[f"header {path} declares {name}"] = "yes"
        if path.parts[0] == "hydra":
            for other in included_by(path, include):
                found[f"header {path} includes {other}"] = "yes"
    macros = run([*COMPILER, f"-I{include}", "-E", "-dM"], input=source).stdout
    for name, text in re.findall(r"^#define (HYDRA_(?!_|V1_)\w+) ?(.*)$", macros, re.M):
        if not FREE_MACROS.fullmatch(name):
            found[f"macro {name}"] = "defined" if OPAQUE_MACROS.fullmatch(name) else text
    return found | compiled_facts(source, probed, [include], OURS)


def library_facts(directory):
    found = {}
    for library in sorted(directory.glob("libhydra-*.so")):
        soname = re.search(r"soname: \[(.*)\]", run(["readelf", "--dynamic", library]).stdout)[1]
        for line in run(["nm", "-D", "--defined-only", "-P", "-td", library]).stdout.splitlines():
            name, kind, _, size = line.split()
            # A program copies exported data when it starts, so that cannot grow.
            found[f"{soname} exports {name}"] = "code" if kind == "T" else f"{size} bytes"
    return found


def facts(prefix):
    return header_facts(prefix / "include") | library_facts(prefix / "lib")


def allow_growth(recorded, current):
    """Returns the recorded facts, changed to say where new members may lie."""
    expected = dict(recorded)
    for struct in GROWING_STRUCTS:
        size = f"size of {struct}"
        if size in recorded and int(current.get(size, 0)) > int(recorded[size]):
            expected[size] = current[size]
    for name in current.keys() - recorded.keys():
        match = re.fullmatch(r"member (\w+)\.\w+", name)
        old_size = int(recorded.get(f"size of {match[1]}", 0)) if match else 0
        if old_size and int(current[name].split()[-1]) < old_size:
            expected[name] = f"no member in the first {old_size} bytes, which old programs fill"
    return expected
