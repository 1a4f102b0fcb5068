package(default_visibility = [
    "//rpc:__subpackages__",
    "//tests:__subpackages__",
])

# The arena, checked decoding and encoding.
cc_library(
    name = "codec",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    copts = ["-fvisibility=hidden"],
    local_defines = ["_GNU_SOURCE"],
    deps = [
        "//rpc:headers",
        "//rpc/base",
    ],
)

# Run-time descriptors and protobuf JSON.
cc_library(
    name = "json",
    srcs = glob([
        "json/*.c",
        "json/*.h",
        "schema/*.c",
        "schema/*.h",
    ]),
    copts = ["-fvisibility=hidden"],
    local_defines = ["_GNU_SOURCE"],
    deps = [
        ":codec",
        "//codegen:well_known",
        "//rpc:headers",
        "//rpc/base",
    ],
)
