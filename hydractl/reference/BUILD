# The command table as man pages, as the manual's list, and as facts for the compatibility guard.

cc_binary(
    name = "reference",
    srcs = glob([
        "*.c",
        "*.h",
    ]),
    deps = ["//hydractl:commands"],
)
