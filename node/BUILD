# hydra-node.

load("//codegen:defs.bzl", "hydra_proto_library")

hydra_proto_library(
    name = "slot_proto",
    srcs = ["slot.proto"],
    deps = ["//proto"],
)

cc_binary(
    name = "hydra-node",
    srcs = ["main.c"],
    visibility = ["//visibility:public"],
    deps = [":parts"],
)

# It starts for every sandboxed task, so it links nothing but libc.
cc_binary(
    name = "sandbox_init",
    srcs = [
        "sandbox/init.c",
        "sandbox/init_protocol.h",
    ],
    copts = ["-fno-sanitize=all"],
    linkopts = [
        "-s",
        "-Wl,--as-needed",
    ],
)

genrule(
    name = "sandbox_init_bytes",
    srcs = [":sandbox_init"],
    outs = ["sandbox_init_bytes.c"],
    cmd = """{
        echo '#include <stddef.h>'
        echo 'const unsigned char sandbox_init_program[] = {'
        od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g'
        echo '};'
        echo 'const size_t sandbox_init_program_bytes = sizeof sandbox_init_program;'
    } > $@""",
)

cc_library(
    name = "parts",
    srcs = glob(
        [
            "*.c",
            "sandbox/*.c",
        ],
        exclude = [
            "main.c",
            "sandbox/init.c",
        ],
    ) + [":sandbox_init_bytes"],
    hdrs = glob([
        "*.h",
        "sandbox/*.h",
    ]),
    linkopts = [
        "-linih",
        "-lseccomp",
        "-pthread",
    ],
    visibility = [
        "//bench:__pkg__",
        "//tests/node:__pkg__",
    ],
    deps = [
        ":slot_proto",
        "//cluster/multicast",
        "//cluster/program",
        "//node/probes",
    ],
)
