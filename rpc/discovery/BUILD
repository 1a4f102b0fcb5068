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
    visibility = [
        "//rpc:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = ["//rpc/loop"],
)
