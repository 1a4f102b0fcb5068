# What hydra-manager, hydra-node and hydractl share. Unlike a library, it prints and exits.
exports_files(
    ["traffic.h"],
    visibility = ["//node:__pkg__"],
)

cc_library(
    name = "program",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    linkopts = [
        "-levent_core",
        "-linih",
    ],
    visibility = [
        "//bench:__pkg__",
        "//cluster/multicast:__pkg__",
        "//hydractl:__subpackages__",
        "//manager:__subpackages__",
        "//node:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = ["//cluster:internal"],
)

# The debugger adds it to a user's source files, from hydractl or from the portal.
exports_files(["mpi/deploy.sh"])
