load("//codegen:defs.bzl", "hydra_nanopb_library", "hydra_proto_library")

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
        "fleet.c",
        "http_rig.c",
        "probe_service.c",
        "rig.c",
    ],
    hdrs = [
        "certificates.h",
        "fleet.h",
        "http_rig.h",
        "probe_service.h",
        "rig.h",
    ],
    visibility = ["//tests/rpc:__subpackages__"],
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
) for source in glob(
    ["*_test.c"],
    exclude = ["allocation_test.c"],
)]

[cc_test(
    name = name,
    srcs = ["allocation_test.c"],
    env = environment,
    tags = ["replaces_malloc"],
    deps = [":rig"],
) for name, environment in [
    (
        "allocation_test",
        {},
    ),
    (
        "allocation_over_grpc_test",
        {"RIG_USES_GRPC": "1"},
    ),
]]

# Handlers and clients cannot tell which protocol carries a call.
[cc_test(
    name = name + "_over_grpc_test",
    size = "medium",
    srcs = [name + "_test.c"],
    env = {"RIG_USES_GRPC": "1"},
    tags = ["threaded"],
    deps = [":rig"],
) for name in [
    "balance",
    "cancel",
    "compression",
    "dns",
    "inherit",
    "limits",
    "peer",
    "retry",
    "server",
    "stream",
    "tls",
    "unary",
]]

# The two ends of the embedded client's test, whose stubs cannot be in one program.
hydra_nanopb_library(
    name = "probe_nanopb",
    testonly = True,
    srcs = ["probe.proto"],
    options = ["probe.options"],
    visibility = ["//tests:__subpackages__"],
)

cc_binary(
    name = "probe_server",
    testonly = True,
    srcs = ["probe_server.c"],
    visibility = ["//tests:__subpackages__"],
    deps = [":rig"],
)
