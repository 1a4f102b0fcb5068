# The .proto files under /usr/include.

WELL_KNOWN = glob(["google/protobuf/*.proto"]) + ["protobuf-c/protobuf-c.proto"]

exports_files(WELL_KNOWN + ["google/protobuf/compiler/plugin.proto"])

filegroup(
    name = "well_known",
    srcs = WELL_KNOWN,
    visibility = ["//visibility:public"],
)
