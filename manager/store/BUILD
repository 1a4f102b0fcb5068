# The manager's state on disk. All SQL is here.
cc_library(
    name = "store",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    linkopts = [
        "-lsqlite3",
        "-pthread",
    ],
    visibility = [
        "//manager:__subpackages__",
        "//tests/manager:__pkg__",
    ],
    deps = ["//cluster/program"],
)
