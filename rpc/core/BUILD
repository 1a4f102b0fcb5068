package(default_visibility = [
    "//rpc:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "services",
    hdrs = ["services.h"],
    deps = ["//rpc:headers"],
)
