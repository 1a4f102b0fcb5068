# Placement decisions. Nothing here does I/O or reads a clock.
cc_library(
    name = "scheduler",
    srcs = glob(["*.c"]) + ["private.h"],
    hdrs = glob(
        ["*.h"],
        exclude = ["private.h"],
    ),
    visibility = [
        "//bench:__pkg__",
        "//manager:__subpackages__",
        "//tests/manager:__pkg__",
    ],
    deps = ["//cluster/program"],
)
