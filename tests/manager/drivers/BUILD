[cc_test(
    name = name + "_test",
    size = "small",
    srcs = [
        name + "_test.c",
        "replies.h",
    ],
    deps = [
        "//manager/batch/drivers",
        "//tests/cluster:support",
    ],
) for name in [
    "condor",
    "driver",
    "pbs",
    "sge",
    "slurm",
]]
