# The command line. A file holds one group of commands; command_table.c lists them.

cc_binary(
    name = "hydractl",
    srcs = ["main.c"],
    visibility = ["//visibility:public"],
    deps = [":commands"],
)

cc_library(
    name = "commands",
    srcs = glob(
        ["*.c"],
        exclude = ["main.c"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//tests/hydractl:__pkg__"],
    deps = [
        "//cluster/program",
        "//rpc",
    ],
)
