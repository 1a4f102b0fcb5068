# Each NAME here has NAME_fuzz.c, and may have a dictionary, NAME.dict. tools/fuzz runs them.
TARGETS = {
    "batch": ["//manager/batch/drivers"],
    "decode": [":samples"],
    "gdb": ["//node:parts"],
    "grpc": ["//rpc/transport:session"],
    "guest": ["//node:parts"],
    "json": [":samples"],
    "multicast": ["//cluster/multicast"],
    "session": [":end"],
}

# Every build compiles the targets, but only --config=fuzz can link them.
[cc_library(
    name = name,
    testonly = True,
    srcs = [name + "_fuzz.c"],
    deps = deps + [":fuzz"],
    alwayslink = True,
) for name, deps in TARGETS.items()]

[cc_binary(
    name = name + "_fuzz",
    testonly = True,
    linkopts = ["-fsanitize=fuzzer"],
    tags = ["manual"],
    deps = [name],
) for name in TARGETS]

cc_library(
    name = "fuzz",
    testonly = True,
    srcs = ["fuzz.c"],
    hdrs = ["fuzz.h"],
    deps = ["//rpc/base"],
    alwayslink = True,
)

cc_library(
    name = "samples",
    testonly = True,
    srcs = ["samples.c"],
    hdrs = ["samples.h"],
    deps = [
        ":fuzz",
        "//rpc/codec",
        "//rpc/codec:json",
        "//tests/rpc/codec:protos",
    ],
)

cc_library(
    name = "end",
    testonly = True,
    srcs = ["end.c"],
    hdrs = ["end.h"],
    deps = [
        ":fuzz",
        "//rpc/transport:session",
    ],
)
