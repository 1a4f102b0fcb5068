# Tests of generated code. tests/system/test_generator.py tests the generator as a program.

load("//codegen:defs.bzl", "hydra_proto_library")

hydra_proto_library(
    name = "imported",
    srcs = glob(["protos/deep/**/*.proto"]),
    strip_import_prefix = "tests/codegen/protos",
)

hydra_proto_library(
    name = "protos",
    srcs = glob(["protos/*.proto"]),
    strip_import_prefix = "tests/codegen/protos",
    visibility = ["//tests:__subpackages__"],
    deps = [":imported"],
)

cc_test(
    name = "messages_test",
    size = "small",
    srcs = ["messages_test.c"],
    linkopts = ["-lcmocka"],
    deps = [":protos"],
)

cc_test(
    name = "stubs_test",
    size = "small",
    srcs = ["stubs_test.c"],
    linkopts = ["-lcmocka"],
    tags = ["threaded"],
    deps = [":protos"],
)
