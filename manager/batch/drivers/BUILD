# The commands of each batch system, and readers of their output. Nothing here does I/O.
cc_library(
    name = "drivers",
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = ["driver.h"],
    ),
    hdrs = ["driver.h"],
    visibility = [
        "//manager:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = ["//cluster/program"],
)
