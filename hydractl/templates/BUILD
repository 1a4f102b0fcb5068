# What "hydractl unit new" writes: the files of one directory here, and for C those of c/ too.

load("//codegen:defs.bzl", "hydra_proto_library")

# Each file as an element of a C array: its directory, name, size and bytes.
genrule(
    name = "embedded",
    srcs = glob([
        "*/*",
        "*/.hydraignore",
    ]) + ["//cluster/program:mpi/deploy.sh"],
    outs = ["files.inc"],
    cmd = """
        for file in $(SRCS); do
            echo "{\\"$$(basename $$(dirname $$file))\\", \\"$$(basename $$file)\\", $$(wc -c <$$file),"
            echo "(const unsigned char[]){$$(od -An -v -tu1 $$file | sed -E 's/[0-9]+/&,/g')}},"
        done >$@
    """,
    visibility = ["//hydractl:__pkg__"],
)

# The C templates are built here too, so that the compiler and the linter see them.
[hydra_proto_library(
    name = kind + "_proto",
    srcs = [kind + "/items.proto"],
    strip_import_prefix = "hydractl/templates/" + kind,
) for kind in [
    "map",
    "pipe",
]]

[cc_library(
    name = kind + "_" + program,
    srcs = ["%s/%s.c" % (kind, program)],
    deps = [
        ":%s_proto" % kind,
        "//cluster",
    ],
) for kind in [
    "map",
    "pipe",
] for program in [
    "client",
    "worker",
]]
