# gRPC's health service. The core that links it supplies //rpc/core:services.
cc_library(
    name = "health",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    copts = ["-fvisibility=hidden"],
    local_defines = ["_GNU_SOURCE"],
    visibility = [
        "//rpc:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//codegen:grpc_health",
        "//rpc:headers",
        "//rpc/base",
        "//rpc/core:services",
    ],
)
