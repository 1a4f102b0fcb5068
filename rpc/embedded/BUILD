# The embedded client. It is not part of libhydra-rpc, and is installed as source.

cc_library(
    name = "embedded",
    srcs = ["hydra_embedded.c"],
    linkopts = ["-lprotobuf-nanopb"],
    visibility = ["//visibility:public"],
    deps = ["//rpc:plain_headers"],
)
