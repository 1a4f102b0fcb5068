# hydra-manager. Each file in services/ answers calls; the files here hold the state behind them.

cc_binary(
    name = "hydra-manager",
    srcs = ["main.c"],
    visibility = ["//visibility:public"],
    deps = [":parts"],
)

cc_library(
    name = "parts",
    srcs = glob(
        [
            "*.c",
            "people/*.c",
            "placing/*.c",
            "reserving/*.c",
            "services/*.c",
        ],
        exclude = ["main.c"],
    ),
    hdrs = glob([
        "*.h",
        "people/*.h",
        "placing/*.h",
        "reserving/*.h",
        "services/*.h",
    ]),
    visibility = ["//tests/manager:__pkg__"],
    deps = [
        "//cluster/multicast",
        "//cluster/program",
        "//manager/scheduler",
        "//manager/store",
    ],
)
