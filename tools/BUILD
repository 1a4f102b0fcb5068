# What tools/install puts in a prefix, beside the programs.

load("//tools/bazel:install.bzl", "installed_library")

installed_library(
    name = "hydra-rpc",
    description = "Remote procedure calls for C",
    library = "//rpc",
    protos = "//codegen:well_known",
    tags = ["manual"],
)

installed_library(
    name = "hydra-cluster",
    description = "The client library of a Hydra cluster",
    library = "//cluster",
    protos = "//proto",
    requires = [":hydra-rpc"],
    static_stubs = True,
    tags = ["manual"],
)
