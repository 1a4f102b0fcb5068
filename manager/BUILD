# hydra-manager. Each file in services/ answers calls; the files here hold the state behind them.

cc_binary(
    name = "hydra-manager",
    srcs = ["main.c"],
    visibility = ["//visibility:public"],
    deps = [":parts"],
)

# Each of the portal's files as an element of a C array: its path, size and bytes.
genrule(
    name = "portal_files",
    srcs = glob(["portal/web/**"]) + ["//cluster/program:mpi/deploy.sh"],
    outs = ["portal/files.inc"],
    cmd = """
        for file in $(SRCS); do
            path=$${file#*portal/web}
            echo "{\\"$${path#cluster/program}\\", $$(wc -c <$$file),"
            echo "(const unsigned char[]){$$(od -An -v -tu1 $$file | sed -E 's/[0-9]+/&,/g')}},"
        done >$@
    """,
)

cc_library(
    name = "parts",
    srcs = glob(
        [
            "*.c",
            "accounting/*.c",
            "batch/*.c",
            "debugging/*.c",
            "gangs/*.c",
            "guests/*.c",
            "multicast/*.c",
            "people/*.c",
            "placing/*.c",
            "portal/*.c",
            "reserving/*.c",
            "services/*.c",
        ],
        exclude = ["main.c"],
    ) + [":portal_files"],
    hdrs = glob([
        "*.h",
        "accounting/*.h",
        "batch/*.h",
        "debugging/*.h",
        "gangs/*.h",
        "guests/*.h",
        "multicast/*.h",
        "people/*.h",
        "placing/*.h",
        "portal/*.h",
        "reserving/*.h",
        "services/*.h",
    ]),
    visibility = ["//tests/manager:__pkg__"],
    deps = [
        "//cluster/multicast",
        "//cluster/program",
        "//manager/batch/drivers",
        "//manager/scheduler",
        "//manager/store",
    ],
)
