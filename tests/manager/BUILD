[cc_test(
    name = name,
    size = "small",
    srcs = [name + ".c"],
    tags = ["threaded"] if name in [
        "people_test",
        "store_test",
        "usage_test",
    ] else [],
    deps = [
        "//manager:parts",
        "//manager/scheduler",
        "//manager/store",
        "//tests/cluster:support",
    ],
) for name in [
    "access_test",
    "attempt_test",
    "classes_test",
    "csv_test",
    "deadlocks_test",
    "history_test",
    "merging_test",
    "money_test",
    "people_test",
    "pools_test",
    "qos_test",
    "scheduler_test",
    "seating_test",
    "store_test",
    "usage_test",
]]

# For tests/system/test_access.py.
cc_binary(
    name = "call_each",
    testonly = True,
    srcs = ["call_each.c"],
    deps = ["//rpc"],
)
