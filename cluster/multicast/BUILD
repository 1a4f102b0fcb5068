# What the two ends of a multicast share. Only link.c does any I/O.
cc_library(
    name = "multicast",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//manager:__pkg__",
        "//node:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = ["//cluster/program"],
)
