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
