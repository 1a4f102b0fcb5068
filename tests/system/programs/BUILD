load("//codegen:defs.bzl", "hydra_proto_library")

# Programs that only the system tests run.
cc_binary(
    name = "redial",
    srcs = ["redial.c"],
    deps = ["//samples/greeter:greeter_proto"],
)

hydra_proto_library(
    name = "tally_proto",
    srcs = ["tally.proto"],
)

cc_binary(
    name = "tally_server",
    srcs = ["tally_server.c"],
    deps = [":tally_proto"],
)

hydra_proto_library(
    name = "replica_proto",
    srcs = ["replica.proto"],
)

[cc_binary(
    name = name,
    srcs = [name + ".c"],
    deps = [":replica_proto"],
) for name in [
    "replica_load",
    "replica_server",
]]

cc_binary(
    name = "skeleton_probe",
    srcs = ["skeleton_probe.c"],
    deps = ["//cluster"],
)

cc_binary(
    name = "mpi_traffic",
    srcs = ["mpi_traffic.c"],
    linkopts = ["-pthread"],
    deps = ["//samples/mpi:mpich"],
)

cc_binary(
    name = "show_devices",
    srcs = ["show_devices.c"],
    linkopts = ["-lOpenCL"],
    deps = ["//cluster"],
)

cc_binary(
    name = "stand_in_driver.so",
    srcs = ["stand_in_driver.c"],
    linkshared = True,
)

cc_binary(
    name = "batch_probe",
    srcs = ["batch_probe.c"],
    deps = [
        "//cluster/program",
        "//manager/batch/drivers",
    ],
)

# The tests build it with mpicc, as a user would.
cc_binary(
    name = "mpi_probe",
    srcs = ["mpi_probe.c"],
    deps = ["//samples/mpi:mpich"],
)
