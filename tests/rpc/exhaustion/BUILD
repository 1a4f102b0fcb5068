# The library without memory or descriptors.

WRAPPED = [
    "BIO_new",
    "BIO_new_mem_buf",
    "SSL_CTX_new",
    "SSL_new",
    "accept4",
    "aligned_alloc",
    "bufferevent_socket_new",
    "calloc",
    "deflateInit2_",
    "evbuffer_new",
    "event_base_new_with_config",
    "event_config_new",
    "event_new",
    "evhttp_new",
    "inflateInit2_",
    "malloc",
    "nghttp2_option_new",
    "nghttp2_session_callbacks_new",
    "pthread_create",
    "realloc",
    "reallocarray",
    "strdup",
]

cc_test(
    name = "exhaustion_test",
    srcs = [
        "exhaustion_test.c",
        "scarcity.c",
        "scarcity.h",
    ],
    linkopts = ["-Wl,--wrap=" + name for name in WRAPPED],
    deps = ["//tests/rpc/core:rig"],
)
