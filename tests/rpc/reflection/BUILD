cc_test(
    name = "reflection_test",
    size = "small",
    srcs = ["reflection_test.c"],
    tags = ["threaded"],
    deps = [
        "//codegen:grpc_reflection",
        "//rpc",
        "//tests/rpc/codec:support",
    ],
)

# Driven by tests/system/test_rpc_commands.py.
cc_binary(
    name = "mirror_server",
    testonly = True,
    srcs = ["mirror_server.c"],
    deps = ["//tests/rpc/codec:protos"],
)
