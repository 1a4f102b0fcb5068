# The cluster's services and messages.

load("//codegen:defs.bzl", "hydra_proto_library")

hydra_proto_library(
    name = "proto",
    srcs = glob(["hydra/v1/*.proto"]),
    strip_import_prefix = "proto",
    visibility = ["//visibility:public"],
)

filegroup(
    name = "sources",
    srcs = glob(["hydra/v1/*.proto"]),
    visibility = ["//visibility:public"],
)
