# libhydra-cluster.

cc_library(
    name = "cluster",
    hdrs = glob(["include/hydra/*.h"]),
    includes = ["include"],
    visibility = ["//visibility:public"],
    deps = [":internal"],
)

# The library itself, with the headers that only Hydra's own programs may use.
cc_library(
    name = "internal",
    srcs = glob([
        "*.c",
        "archive/*.c",
        "skeleton/*.c",
    ]),
    hdrs = glob([
        "*.h",
        "archive/*.h",
        "include/hydra/*.h",
        "skeleton/*.h",
    ]),
    copts = ["-fvisibility=hidden"],
    includes = ["include"],
    linkopts = [
        "-larchive",
        "-lcrypto",
        "-lzstd",
    ],
    local_defines = ["_GNU_SOURCE"],
    visibility = [
        "//cluster/program:__pkg__",
        "//tests/cluster:__pkg__",
    ],
    deps = [
        "//proto",
        "//rpc",
    ],
)
