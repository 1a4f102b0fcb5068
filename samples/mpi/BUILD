# Nodes build these with deploy.sh. They are here so that they are checked with everything else.

[cc_binary(
    name = source[:-len(".c")],
    srcs = [source],
    deps = [":mpich"],
) for source in glob(["*.c"])]

HEADERS = [
    "include/mpi.h",
    "include/mpi_proto.h",
    "include/mpio.h",
]

# Debian keeps the headers in a directory that only mpicc searches.
genrule(
    name = "mpi_headers",
    outs = HEADERS,
    cmd = 'for file in $(OUTS); do echo "#include <mpich/$${file##*/}>" > $$file; done',
)

cc_library(
    name = "mpich",
    hdrs = HEADERS,
    includes = ["include"],
    linkopts = ["-lmpich"],
    visibility = [
        "//bench:__pkg__",
        "//tests:__subpackages__",
    ],
)
