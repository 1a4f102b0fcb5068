load("//codegen:defs.bzl", "hydra_proto_library")

hydra_proto_library(
    name = "notes_proto",
    srcs = ["notes.proto"],
    visibility = ["//tests:__subpackages__"],
)

cc_binary(
    name = "server",
    srcs = ["server.c"],
    deps = [":notes_proto"],
)

cc_binary(
    name = "client",
    srcs = ["client.c"],
    deps = [":notes_proto"],
)
