workspace(name = "hydra")

# Bazel would download these three. The stand-ins keep the build offline.
local_repository(
    name = "rules_cc",
    path = "tools/bazel/rules_cc",
)

local_repository(
    name = "remote_coverage_tools",
    path = "tools/bazel/remote_coverage_tools",
)

local_repository(
    name = "rules_java",
    path = "/usr/share/bazel/rules/java",
)

# The .proto files of Debian's libprotobuf-dev and libprotobuf-c-dev.
new_local_repository(
    name = "system_protos",
    build_file = "//tools/bazel:system_protos.BUILD",
    path = "/usr/include",
)

# Those of Debian's grpc-proto.
new_local_repository(
    name = "grpc_proto",
    build_file_content = 'exports_files(glob(["grpc/**/*.proto"]))',
    path = "/usr/share/grpc-proto",
)
