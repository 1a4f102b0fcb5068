package(default_visibility = [
    "//rpc:__subpackages__",
    "//tests:__subpackages__",
])

# The framed protocol and gRPC. They do no I/O.
cc_library(
    name = "session",
    srcs = glob([
        "frame*.c",
        "grpc*.c",
        "session*.c",
    ]) + [
        "budget.c",
        "framed.h",
        "grpc.h",
        "gzip.c",
        "parcel.c",
        "session_private.h",
    ],
    hdrs = [
        "budget.h",
        "frame.h",
        "grpc_headers.h",
        "gzip.h",
        "parcel.h",
        "session.h",
    ],
    copts = ["-fvisibility=hidden"],
    linkopts = [
        "-lnghttp2",
        "-lz",
    ],
    local_defines = ["_GNU_SOURCE"],
    deps = ["//rpc/base"],
)

cc_library(
    name = "socket",
    srcs = [
        "address.c",
        "socket.c",
    ],
    hdrs = [
        "address.h",
        "socket.h",
    ],
    copts = ["-fvisibility=hidden"],
    local_defines = ["_GNU_SOURCE"],
    deps = ["//rpc/base"],
)

cc_library(
    name = "tls",
    srcs = [
        "tls_link.c",
        "tls_private.h",
        "tls_settings.c",
    ],
    hdrs = ["tls.h"],
    copts = ["-fvisibility=hidden"],
    linkopts = [
        "-lssl",
        "-lcrypto",
    ],
    local_defines = ["_GNU_SOURCE"],
    deps = ["//rpc/base"],
)
