# Small parts that every layer of the library uses.
cc_library(
    name = "base",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    copts = ["-fvisibility=hidden"],
    linkopts = ["-pthread"],
    local_defines = ["_GNU_SOURCE"],
    visibility = [
        "//rpc:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = ["//rpc:headers"],
)
