# The event loop that servers, channels and discovery run on.
cc_library(
    name = "loop",
    srcs = glob(["*.c"]) + ["private.h"],
    hdrs = ["loop.h"],
    copts = ["-fvisibility=hidden"],
    linkopts = ["-levent_core"],
    local_defines = ["_GNU_SOURCE"],
    visibility = [
        "//rpc:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = ["//rpc/base"],
)
