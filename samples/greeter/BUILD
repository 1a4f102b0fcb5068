load("//codegen:defs.bzl", "hydra_proto_library")

hydra_proto_library(
    name = "greeter_proto",
    srcs = ["greeter.proto"],
    visibility = ["//tests:__subpackages__"],
)

cc_binary(
    name = "server",
    srcs = ["server.c"],
    deps = [":greeter_proto"],
)

cc_binary(
    name = "client",
    srcs = ["client.c"],
    deps = [":greeter_proto"],
)
