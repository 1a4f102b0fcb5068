cc_library(
    name = "side",
    testonly = True,
    srcs = ["side.c"],
    hdrs = ["side.h"],
    deps = [
        "//rpc/transport:session",
        "//tests/rpc:check",
    ],
)

[cc_test(
    name = source[:-len(".c")],
    size = "small",
    srcs = [source],
    deps = [
        ":side",
        "//rpc/transport:socket",
    ],
) for source in glob(["*_test.c"])]
