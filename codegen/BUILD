# protoc-gen-hydra, and the generated code that is part of libhydra-rpc.

load(":defs.bzl", "hydra_proto_library")

cc_binary(
    name = "protoc-gen-hydra",
    srcs = glob([
        "*.c",
        "*.h",
    ]) + [":reserved_names"],
    local_defines = ["_GNU_SOURCE"],
    visibility = ["//visibility:public"],
    deps = [
        ":bootstrap",
        "//rpc:headers",
    ],
)

# Turns each list of words into the elements of a C array.
genrule(
    name = "reserved_names",
    srcs = glob(["reserved/*.txt"]),
    outs = [path.replace(".txt", ".inc") for path in glob(["reserved/*.txt"])],
    cmd = """
        for list in $(SRCS); do
            sed -E '/^#/d; s/[^ ]+/"&",/g' $$list >$(RULEDIR)/reserved/$$(basename $$list .txt).inc
        done
    """,
)

BOOTSTRAP_PROTOS = [
    "google/protobuf/compiler/plugin",
    "google/protobuf/descriptor",
    "protobuf-c/protobuf-c",
]

# The plugin cannot generate the messages that it reads, so plain protoc-gen-c does. Defaults are
# read as bytes, to see a NUL in one, and protobuf-c.proto loses the option that suppresses it.
genrule(
    name = "bootstrap_sources",
    srcs = ["@system_protos//:%s.proto" % path for path in BOOTSTRAP_PROTOS],
    outs = ["bootstrap/%s.pb-c.%s" % (path, kind) for path in BOOTSTRAP_PROTOS for kind in [
        "c",
        "h",
    ]],
    cmd = """
        edited=$$(mktemp -d)
        trap 'rm -r "$$edited"' EXIT
        for source in $(SRCS); do
            sed 's/optional string default_value/optional bytes default_value/; /^option (pb_c/d' \\
                $$source | install -D /dev/stdin "$$edited/$${source#*system_protos/}"
        done
        protoc -I"$$edited" --c_out=$(RULEDIR)/bootstrap %s
    """ % " ".join([path + ".proto" for path in BOOTSTRAP_PROTOS]),
)

cc_library(
    name = "bootstrap",
    srcs = ["bootstrap/%s.pb-c.c" % path for path in BOOTSTRAP_PROTOS],
    hdrs = ["bootstrap/%s.pb-c.h" % path for path in BOOTSTRAP_PROTOS],
    includes = ["bootstrap"],
    linkopts = ["-lprotobuf-c"],
)

# Exported from libhydra-rpc, so that users need not generate them.
hydra_proto_library(
    name = "well_known",
    srcs = ["@system_protos//:well_known"],
    runtime = ["//rpc:headers"],
    visibility = ["//visibility:public"],
)

# Hidden inside libhydra-rpc, so that users may generate their own.
hydra_proto_library(
    name = "grpc_reflection",
    srcs = [
        "@grpc_proto//:grpc/reflection/v1/reflection.proto",
        "@grpc_proto//:grpc/reflection/v1alpha/reflection.proto",
    ],
    copts = ["-fvisibility=hidden"],
    runtime = ["//rpc:headers"],
    visibility = [
        "//rpc/reflection:__pkg__",
        "//tests/rpc/reflection:__pkg__",
    ],
)

hydra_proto_library(
    name = "grpc_health",
    srcs = ["@grpc_proto//:grpc/health/v1/health.proto"],
    copts = ["-fvisibility=hidden"],
    runtime = ["//rpc:headers"],
    visibility = ["//rpc/health:__pkg__"],
)
