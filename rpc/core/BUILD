package(default_visibility = [
    "//rpc:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "services",
    hdrs = ["services.h"],
    deps = ["//rpc:headers"],
)

# Calls, connections, channels and servers.
cc_library(
    name = "core",
    srcs = glob([
        "*.c",
        "*.h",
        "http/*",
    ]),
    copts = ["-fvisibility=hidden"],
    linkopts = [
        "-levent_extra",
        "-levent_openssl",
    ],
    local_defines = ["_GNU_SOURCE"],
    deps = [
        "//rpc/base",
        "//rpc/codec",
        "//rpc/codec:json",
        "//rpc/discovery",
        "//rpc/health",
        "//rpc/loop",
        "//rpc/reflection",
        "//rpc/transport:session",
        "//rpc/transport:socket",
        "//rpc/transport:tls",
    ],
)
