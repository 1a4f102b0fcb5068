# libhydra-rpc.

cc_library(
    name = "headers",
    hdrs = glob(["include/hydra/*.h"]),
    includes = ["include"],
    linkopts = ["-lprotobuf-c"],
    visibility = ["//visibility:public"],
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
