load("//codegen:defs.bzl", "hydra_nanopb_library", "hydra_proto_library")

hydra_nanopb_library(
    name = "station_nanopb",
    srcs = ["station.proto"],
    options = ["station.options"],
)

cc_binary(
    name = "sensor",
    srcs = ["sensor.c"],
    deps = [":station_nanopb"],
)

hydra_proto_library(
    name = "station_proto",
    srcs = ["station.proto"],
)

cc_binary(
    name = "station",
    srcs = ["station.c"],
    deps = [":station_proto"],
)
