cc_test(
    name = "probes_test",
    size = "small",
    srcs = ["probes_test.c"],
    deps = [
        "//node:parts",
        "//tests/cluster:support",
    ],
)
