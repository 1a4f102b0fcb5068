cc_test(
    name = "sighting_test",
    size = "small",
    srcs = ["sighting_test.c"],
    deps = [
        "//rpc/discovery",
        "//tests/rpc:check",
    ],
)
