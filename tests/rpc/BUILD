cc_library(
    name = "check",
    testonly = True,
    hdrs = ["check.h"],
    linkopts = ["-lcmocka"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//rpc:headers"],
)
