cc_library(
    name = "support",
    testonly = True,
    srcs = ["support.c"],
    hdrs = ["support.h"],
    linkopts = ["-lcmocka"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//cluster/program"],
)

[cc_test(
    name = name,
    size = "small",
    srcs = [name + ".c"],
    deps = [":support"],
) for name in [
    "answer_test",
    "archive_test",
    "flow_test",
    "nodeset_test",
    "placeholders_test",
    "program_test",
    "report_test",
    "token_test",
]]

[cc_test(
    name = "multicast_" + name,
    size = "small",
    srcs = ["multicast/" + name + ".c"],
    deps = [
        ":support",
        "//cluster/multicast",
    ],
) for name in [
    "link_test",
    "pace_test",
    "packet_test",
]]
