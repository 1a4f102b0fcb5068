"""hydra_repositories: what Hydra's own WORKSPACE needs, and so does one that uses Hydra."""

def _stand_in_implementation(ctx):
    directory = ctx.path("%s/tools/bazel/%s" % (ctx.path(ctx.attr.root).dirname, ctx.name))
    for entry in directory.readdir():
        ctx.symlink(entry, entry.basename)

# A directory of tools/bazel as a repository, wherever Hydra's source is.
_stand_in = repository_rule(
    implementation = _stand_in_implementation,
    attrs = {"root": attr.label(default = Label("//:WORKSPACE"))},
    local = True,
)

def _unless_defined(rule, name, **kwargs):
    if not native.existing_rule(name):
        rule(name = name, **kwargs)

# buildifier: disable=unnamed-macro
def hydra_repositories(offline = True):
    """Defines the repositories that Hydra's targets refer to, from Debian's packages.

    Args:
      offline: also replaces rules_cc, rules_java and remote_coverage_tools, which Bazel would
        download, with what is on this machine.
    """
    if offline:
        _stand_in(name = "rules_cc")
        _stand_in(name = "remote_coverage_tools")
        native.local_repository(name = "rules_java", path = "/usr/share/bazel/rules/java")

    # The .proto files of Debian's libprotobuf-dev and libprotobuf-c-dev.
    _unless_defined(
        native.new_local_repository,
        name = "system_protos",
        build_file = str(Label("//tools/bazel:system_protos.BUILD")),
        path = "/usr/include",
    )

    # Those of Debian's grpc-proto.
    _unless_defined(
        native.new_local_repository,
        name = "grpc_proto",
        build_file_content = 'exports_files(glob(["grpc/**/*.proto"]))',
        path = "/usr/share/grpc-proto",
    )
