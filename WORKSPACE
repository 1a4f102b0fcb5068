workspace(name = "hydra")

load("//tools/bazel:repositories.bzl", "hydra_repositories")

hydra_repositories()
