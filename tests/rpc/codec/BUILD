load("//codegen:defs.bzl", "hydra_proto_library")

hydra_proto_library(
    name = "protos",
    testonly = True,
    srcs = glob(["*.proto"]),
    visibility = ["//tests:__subpackages__"],
)

cc_library(
    name = "support",
    testonly = True,
    srcs = ["support.c"],
    hdrs = ["support.h"],
    linkopts = ["-lcmocka"],
    visibility = ["//tests/rpc:__subpackages__"],
    deps = [
        ":protos",
        "//rpc/codec",
        "//rpc/codec:json",
    ],
)

[cc_test(
    name = name,
    size = "small",
    srcs = [name + ".c"],
    deps = [":support"],
) for name in [
    "arena_test",
    "decode_test",
    "differential_test",
    "json_test",
    "schema_test",
]]

cc_test(
    name = "allocation_test",
    size = "small",
    srcs = ["allocation_test.c"],
    linkopts = ["-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray"],
    deps = [":support"],
)

# Driven by tests/system/test_json_mapping.py.
cc_binary(
    name = "convert",
    testonly = True,
    srcs = ["convert.c"],
    deps = [
        ":protos",
        "//rpc/codec:json",
    ],
)
