load("//codegen:defs.bzl", "hydra_proto_library")

hydra_proto_library(
    name = "probe_proto",
    testonly = True,
    srcs = ["probe.proto"],
)

cc_library(
    name = "rig",
    testonly = True,
    srcs = [
        "certificates.c",
        "probe_service.c",
        "rig.c",
    ],
    hdrs = [
        "certificates.h",
        "probe_service.h",
        "rig.h",
    ],
    deps = [
        ":probe_proto",
        "//tests/rpc:check",
    ],
)

[cc_test(
    name = source[:-len(".c")],
    size = "medium",
    srcs = [source],
    tags = ["threaded"],
    deps = [":rig"],
) for source in glob(["*_test.c"])]
