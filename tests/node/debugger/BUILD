# The programs that are debugged. Rules of their own keep them unstripped and free of sanitizers.
COMPILE = "$(CC) -std=c11 -D_GNU_SOURCE -O0 -pthread -o $@ "

[genrule(
    name = name + "_build",
    testonly = True,
    srcs = [source],
    outs = [name],
    cmd = COMPILE + "$< " + options,
    toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
) for name, source, options in [
    ("subject", "subject.c", "-g"),
    ("subject_without_lines", "subject.c", ""),
    ("mpi_subject", "mpi_subject.c", "-g $$(pkgconf --cflags mpich) -lmpich"),
]]

# Only so that they are checked with everything else.
cc_library(
    name = "subjects",
    testonly = True,
    srcs = [
        "mpi_subject.c",
        "subject.c",
    ],
    linkstatic = True,
    deps = ["//samples/mpi:mpich"],
)

cc_test(
    name = "mi_test",
    size = "small",
    srcs = ["mi_test.c"],
    deps = [
        "//node:parts",
        "//tests/cluster:support",
    ],
)

[cc_test(
    name = name,
    size = "medium",
    srcs = [
        name + ".c",
        "rig.c",
        "rig.h",
    ],
    data = [
        "mpi_subject",
        "mpi_subject.c",
        "subject",
        "subject.c",
        "subject_without_lines",
    ],
    deps = [
        "//node:parts",
        "//tests/cluster:support",
    ],
) for name in [
    "control_test",
    "inspection_test",
    "trouble_test",
]]
