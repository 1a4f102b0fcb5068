load("//codegen:defs.bzl", "hydra_proto_library")

cc_test(
    name = "health_test",
    size = "small",
    srcs = ["health_test.c"],
    tags = ["threaded"],
    deps = [
        ":stubs",
        "//rpc",
        "//tests/rpc:check",
    ],
)

# As a user would generate them, beside the library's own copy.
hydra_proto_library(
    name = "stubs",
    srcs = ["@grpc_proto//:grpc/health/v1/health.proto"],
)
