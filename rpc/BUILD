# libhydra-rpc.

# Without protobuf-c, for the embedded client.
cc_library(
    name = "plain_headers",
    hdrs = glob(["include/hydra/*.h"]),
    includes = ["include"],
    visibility = ["//rpc/embedded:__pkg__"],
)

cc_library(
    name = "headers",
    linkopts = ["-lprotobuf-c"],
    visibility = ["//visibility:public"],
    deps = [":plain_headers"],
)

cc_library(
    name = "rpc",
    visibility = ["//visibility:public"],
    deps = [
        ":headers",
        "//codegen:well_known",
        "//rpc/codec:json",
        "//rpc/core",
    ],
)
