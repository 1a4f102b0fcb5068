# Placement decisions. It depends on nothing, so that it can do no I/O.
cc_library(
    name = "scheduler",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//manager:__subpackages__",
        "//tests/manager:__pkg__",
    ],
)
