# Measuring the machine. Nothing here knows of the node's loop.
cc_library(
    name = "probes",
    srcs = glob(["*.c"]) + ["average.h"],
    hdrs = [
        "kernel_files.h",
        "probes.h",
    ],
    # Even in a debug build, so that the benchmark compares machines and not builds.
    copts = ["-O2"],
    linkopts = [
        "-lhwloc",
        "-lm",
    ],
    visibility = ["//node:__pkg__"],
    deps = ["//cluster/program"],
)
