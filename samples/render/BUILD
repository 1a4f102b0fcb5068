# Renders a turning head with VolPack, through the map skeleton. See docs/samples.md.

load("//codegen:defs.bzl", "hydra_proto_library")

hydra_proto_library(
    name = "render_proto",
    srcs = ["render.proto"],
)

genrule(
    name = "viewer",
    srcs = ["viewer.html"],
    outs = ["viewer.inc"],
    cmd = "od --address-radix=n --format=u1 --output-duplicates $< | sed 's/[0-9]\\+/&,/g' >$@",
)

cc_binary(
    name = "render",
    srcs = glob([
        "*.c",
        "*.h",
    ]) + [":viewer"],
    linkopts = [
        "-lm",
        "-lpng",
        "-lvolpack",
        "-lwebp",
        "-lwebpmux",
    ],
    deps = [
        ":render_proto",
        "//cluster",
        "//samples/skeletons:directories",
    ],
)
