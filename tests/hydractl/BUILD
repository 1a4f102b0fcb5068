[cc_test(
    name = name,
    size = "small",
    srcs = [name + ".c"],
    deps = [
        "//hydractl:commands",
        "//tests/cluster:support",
    ],
) for name in [
    "command_test",
    "job_flags_test",
    "line_writer_test",
    "moment_test",
]]

cc_test(
    name = "latencies_test",
    size = "small",
    srcs = ["latencies_test.c"],
    deps = [
        "//hydractl:commands",
        "//tests/rpc:check",
    ],
)
