cc_test(
    name = "embedded_test",
    size = "medium",
    srcs = ["embedded_test.c"],
    args = ["$(rootpath //tests/rpc/core:probe_server)"],
    data = ["//tests/rpc/core:probe_server"],
    deps = [
        "//rpc/base",
        "//tests/rpc:check",
        "//tests/rpc/core:probe_nanopb",
    ],
)
