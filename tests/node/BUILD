[cc_test(
    name = name,
    size = "small",
    srcs = [
        name + ".c",
        "fake_tree.h",
    ],
    tags = tags,
    deps = [
        "//node:parts",
        "//tests/cluster:support",
    ],
) for name, tags in {
    "cgroup_test": [],
    "devices_test": [],
    "draft_test": [],
    "guest_test": [],
    "image_test": [],
    "line_test": [],
    "pmi_test": [],
    "probes_test": [],
    "recording_test": [],
    "sandbox_test": [],
    "sensors_test": ["threaded"],
    "thresholds_test": [],
    "verdict_test": [],
}.items()]

# A genrule builds the real one. This gives the linter and editors its compile commands.
cc_library(
    name = "pmpi_checked",
    testonly = True,
    srcs = ["//node:pmpi_sources"],
    deps = [
        "//node:parts",
        "//samples/mpi:mpich",
    ],
)
