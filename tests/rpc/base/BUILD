[cc_test(
    name = source[:-len(".c")],
    size = "small",
    srcs = [source],
    deps = [
        "//rpc/base",
        "//tests/rpc:check",
    ],
) for source in glob(["*_test.c"])]
