"""What users' code assumes of the generator's output, as facts {name: value}."""

import hashlib
import re
import tempfile
from pathlib import Path

import c_interface
from support import CHECKOUT, run

# Every kind of call and of field, and some names that have to be changed.
PROTOS = {
    "kept.proto": """syntax = "proto3"; package kept;
        enum Colour { RED = 0; }
        message Item {
          message Part {}
          string text = 1; optional int32 count = 2; repeated Part parts = 3;
          map<string, Colour> colours = 4; oneof choice { bytes data = 5; Part part = 6; }
          bool class = 7; int32 n_parts = 8;
        }
        service HTTPShop {
          rpc Get(Item) returns (Item); rpc GetCall(Item) returns (Item);
          rpc List(Item) returns (stream Item); rpc Load(stream Item) returns (Item);
          rpc Chat(stream Item) returns (stream Item);
        }""",
    "kept_old.proto": """syntax = "proto2"; package kept;
        message Old { required int64 id = 1; optional double rate = 2 [default = 0.5]; }""",
}
OURS = re.compile("kept_|Kept__|KEPT__")


def stub_facts(prefix, flags, headers, ours):
    with tempfile.TemporaryDirectory() as scratch:
        for name, text in PROTOS.items():
            Path(scratch, name).write_text(text)
        run(["protoc", f"--plugin={prefix}/bin/protoc-gen-hydra", "--hydra_out=.", *flags, *PROTOS],
            cwd=scratch)
        paths = sorted(Path(scratch).glob(headers))
        code = "".join(map(c_interface.code_of, paths))
        source = "".join(f'#include "{path}"\n' for path in paths)
        probed = sorted(set(re.findall(r"\b(kept_\w+)\s*\((?!\*)", code)
                            + re.findall(r"^extern .* (kept_\w+);", code, re.M)))
        return c_interface.compiled_facts(source, probed, [scratch, prefix / "include"], ours)


def reserved_facts():
    """A word that joins or leaves a list renames something in users' code."""
    found = {}
    for path in CHECKOUT.glob("codegen/reserved/*.txt"):
        words = sorted(re.sub("^#.*", "", path.read_text(), flags=re.M).split())
        digest = hashlib.sha256(" ".join(words).encode()).hexdigest()
        found[f"reserved {path.stem}"] = f"{len(words)} words with the digest {digest[:16]}"
    return found


def facts(prefix):
    embedded = stub_facts(prefix, ["--hydra_opt=nanopb", "--nanopb_out=."], "*.hydra.h",
                          re.compile("kept_http_shop"))
    return (stub_facts(prefix, [], "*.h", OURS) | reserved_facts()
            | {f"embedded {name}": text for name, text in embedded.items()})
