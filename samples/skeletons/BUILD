# Each program is both a run's client and its worker, so it needs nodes that share its files, such
# as those of "hydractl up". "hydractl unit new" writes programs that any node builds for itself.

load("//codegen:defs.bzl", "hydra_proto_library")

hydra_proto_library(
    name = "items_proto",
    srcs = ["items.proto"],
)

cc_library(
    name = "roles",
    srcs = ["roles.c"],
    hdrs = ["roles.h"],
    visibility = ["//samples:__subpackages__"],
    deps = ["//cluster"],
)

cc_library(
    name = "directories",
    srcs = ["directories.c"],
    hdrs = ["directories.h"],
    visibility = ["//samples:__subpackages__"],
)

[cc_binary(
    name = name,
    srcs = [name + ".c"],
    deps = [
        ":items_proto",
        ":roles",
    ],
) for name in [
    "collatz",
    "word_count",
    "anagram_keys",
]]
