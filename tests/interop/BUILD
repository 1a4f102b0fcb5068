# Hydra's side of gRPC's interoperability tests. tests/system/test_interop.py runs them.

load("//codegen:defs.bzl", "hydra_proto_library")

hydra_proto_library(
    name = "protos",
    srcs = [
        "@grpc_proto//:grpc/testing/empty.proto",
        "@grpc_proto//:grpc/testing/messages.proto",
        "@grpc_proto//:grpc/testing/test.proto",
    ],
)

cc_binary(
    name = "server",
    srcs = [
        "names.h",
        "server.c",
        "service.c",
        "service.h",
    ],
    deps = [":protos"],
)

cc_binary(
    name = "client",
    srcs = [
        "cases.c",
        "cases.h",
        "client.c",
        "names.h",
    ],
    deps = [":protos"],
)
