load("//codegen:defs.bzl", "hydra_proto_library")

hydra_proto_library(
    name = "trial_proto",
    srcs = ["trial.proto"],
)

cc_binary(
    name = "gridsearch",
    srcs = glob([
        "*.c",
        "*.h",
    ]),
    linkopts = [
        "-lm",
        "-lsvm",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":trial_proto",
        "//samples/skeletons:directories",
        "//samples/skeletons:roles",
    ],
)
