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
    deps = [
        "//rpc:headers",
        "//rpc/base",
    ],
)
