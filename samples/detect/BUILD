load("//codegen:defs.bzl", "hydra_proto_library")

hydra_proto_library(
    name = "frames_proto",
    srcs = ["frames.proto"],
)

# The kernels' source, as the bytes of an array.
genrule(
    name = "embedded",
    srcs = ["hog.cl"],
    outs = ["hog_cl.inc"],
    cmd = "od -An -v -tu1 $< | sed -E 's/[0-9]+/&,/g' >$@",
)

cc_binary(
    name = "detect",
    srcs = glob([
        "*.c",
        "*.h",
    ]) + ["hog_cl.inc"],
    copts = ["-O2"],
    linkopts = [
        "-lOpenCL",
        "-llinear",
        "-lm",
        "-lpng",
    ],
    deps = [
        ":frames_proto",
        "//samples/skeletons:directories",
        "//samples/skeletons:roles",
    ],
)
