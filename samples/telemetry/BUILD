load("//codegen:defs.bzl", "hydra_proto_library")

hydra_proto_library(
    name = "telemetry_proto",
    srcs = ["telemetry.proto"],
    visibility = ["//tests:__subpackages__"],
)

cc_binary(
    name = "publisher",
    srcs = ["publisher.c"],
    deps = [":telemetry_proto"],
)

cc_binary(
    name = "subscriber",
    srcs = ["subscriber.c"],
    deps = [":telemetry_proto"],
)
