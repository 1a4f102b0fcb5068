# libhydra-rpc.

cc_library(
    name = "headers",
    hdrs = glob(["include/hydra/*.h"]),
    includes = ["include"],
    linkopts = ["-lprotobuf-c"],
    visibility = ["//visibility:public"],
)
