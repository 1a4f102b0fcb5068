# Advertising and finding servers through Avahi.
cc_library(
    name = "discovery",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    copts = ["-fvisibility=hidden"],
    linkopts = [
        "-lavahi-client",
        "-lavahi-common",
    ],
    local_defines = ["_GNU_SOURCE"],
    visibility = [
        "//rpc:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = ["//rpc/loop"],
)
