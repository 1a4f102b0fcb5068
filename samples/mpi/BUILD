# Nodes build these with deploy.sh. They are here so that they are checked with everything else.

[cc_binary(
    name = source[:-len(".c")],
    srcs = [source],
    deps = [":mpich"],
) for source in glob(["*.c"])]

# Debian keeps the header in a directory that only mpicc searches.
genrule(
    name = "mpi_header",
    outs = ["include/mpi.h"],
    cmd = "echo '#include <mpich/mpi.h>' > $@",
)

cc_library(
    name = "mpich",
    hdrs = ["include/mpi.h"],
    includes = ["include"],
    linkopts = ["-lmpich"],
    visibility = ["//tests:__subpackages__"],
)
