# The programs that bench/run measures.

load("//codegen:defs.bzl", "hydra_proto_library")

hydra_proto_library(
    name = "echo_proto",
    srcs = ["echo.proto"],
)

# The encoded record, as the elements of a C array.
genrule(
    name = "record",
    srcs = [
        "echo.proto",
        "record.txtpb",
    ],
    outs = ["record.inc"],
    cmd = """
        protoc --encode=bench.Record $(location echo.proto) <$(location record.txtpb) |
            od -An -v -tu1 | sed -E 's/[0-9]+/&,/g' >$@
    """,
)

cc_library(
    name = "harness",
    srcs = [
        "arguments.c",
        "harness.c",
        "record.inc",
    ],
    hdrs = [
        "arguments.h",
        "harness.h",
    ],
)

cc_binary(
    name = "rpc_echo",
    srcs = [
        "rpc_client.c",
        "rpc_echo.c",
        "rpc_echo.h",
        "rpc_server.c",
    ],
    deps = [
        ":echo_proto",
        ":harness",
    ],
)

cc_binary(
    name = "bare_echo",
    srcs = ["bare_echo.c"],
    deps = [":harness"],
)

cc_binary(
    name = "placements",
    srcs = ["placements.c"],
    deps = ["//manager/scheduler"],
)

cc_binary(
    name = "skeleton_items",
    srcs = ["skeleton_items.c"],
    deps = [
        ":echo_proto",
        "//cluster",
    ],
)

cc_binary(
    name = "simulated_nodes",
    srcs = ["simulated_nodes.c"],
    deps = [
        "//cluster/program",
        "//node:parts",
    ],
)

GRPC_HEADERS = [
    "echo.grpc.pb.h",
    "echo.pb.h",
]

GRPC_SOURCES = [
    "echo.grpc.pb.cc",
    "echo.pb.cc",
]

genrule(
    name = "grpc_sources",
    srcs = ["echo.proto"],
    outs = GRPC_HEADERS + GRPC_SOURCES,
    cmd = """
        protoc --plugin=protoc-gen-grpc="$$(command -v grpc_cpp_plugin)" \\
            --cpp_out=$(GENDIR) --grpc_out=$(GENDIR) $<
    """,
)

cc_binary(
    name = "grpc_echo",
    srcs = ["grpc_echo.cc"] + GRPC_HEADERS + GRPC_SOURCES,
    copts = ["-std=c++17"],
    linkopts = [
        "-labsl_synchronization",
        "-lgpr",
        "-lgrpc",
        "-lgrpc++",
        "-lprotobuf",
    ],
    deps = [":harness"],
)

cc_binary(
    name = "mpi_round_trips",
    srcs = ["mpi_round_trips.c"],
    deps = ["//samples/mpi:mpich"],
)

# The benchmark builds its own copy, with debug information.
cc_binary(
    name = "spinning_ranks",
    srcs = ["spinning_ranks.c"],
    deps = ["//samples/mpi:mpich"],
)
