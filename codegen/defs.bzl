"""hydra_proto_library and hydra_nanopb_library: .proto files as a C library."""

HydraProtoInfo = provider(
    doc = "What a hydra_proto_library offers to those that import its files, and to installers.",
    fields = {
        "headers": "this library's generated headers, by the path that includes them",
        "protos": "this library's .proto files, by the path that imports them",
        "transitive_protos": "a depset of (import path, File), with those of its dependencies",
    },
)

def _import_path(source, prefix):
    path = source.short_path
    if path.startswith("../"):  # ../REPOSITORY/PATH
        path = path.split("/", 2)[2]
    prefix = prefix.strip("/")
    if not prefix:
        return path
    if not path.startswith(prefix + "/"):
        fail("%s is not under strip_import_prefix \"%s\"" % (path, prefix))
    return path[len(prefix) + 1:]

def _generate(ctx, protos, transitive_protos):
    """Runs protoc. Returns the directory that it writes to, and its files by their paths there."""
    directory = ctx.label.name + "_generated"
    outputs = {}
    for path in protos:
        for extension in [".pb-c.h", ".pb-c.c", ".hydra.h", ".hydra.c"]:
            name = path[:-len(".proto")] + extension
            outputs[name] = ctx.actions.declare_file(directory + "/" + name)
    parts = [ctx.bin_dir.path, ctx.label.workspace_root, ctx.label.package, directory]
    root = "/".join([part for part in parts if part])

    imports = transitive_protos.to_list()
    ctx.actions.run(
        executable = "protoc",
        arguments = [
            "--plugin=protoc-gen-hydra=" + ctx.executable._plugin.path,
            "--hydra_out=" + root,
        ] + ["-I%s=%s" % (path, file.path) for path, file in imports] + [
            file.path
            for file in protos.values()
        ],
        inputs = [file for _, file in imports],
        outputs = outputs.values(),
        tools = [ctx.executable._plugin],
        use_default_shell_env = True,
        mnemonic = "HydraProto",
        progress_message = "Generating stubs for %s" % ctx.label,
    )
    return root, outputs

def _compile(ctx, root, files):
    toolchain = ctx.attr._cc_toolchain[cc_common.CcToolchainInfo]
    features = cc_common.configure_features(
        ctx = ctx,
        cc_toolchain = toolchain,
        requested_features = ctx.features,
        unsupported_features = ctx.disabled_features,
    )
    dependencies = [target[CcInfo] for target in ctx.attr.deps + ctx.attr.runtime]
    compilation_context, objects = cc_common.compile(
        name = ctx.label.name,
        actions = ctx.actions,
        feature_configuration = features,
        cc_toolchain = toolchain,
        srcs = [file for file in files if file.extension == "c"],
        public_hdrs = [file for file in files if file.extension == "h"],
        includes = [root],
        user_compile_flags = ctx.attr.copts,
        compilation_contexts = [info.compilation_context for info in dependencies],
    )
    linking_context, _ = cc_common.create_linking_context_from_compilation_outputs(
        name = ctx.label.name,
        actions = ctx.actions,
        feature_configuration = features,
        cc_toolchain = toolchain,
        compilation_outputs = objects,
        linking_contexts = [info.linking_context for info in dependencies],
        disallow_dynamic_library = True,
    )
    return CcInfo(compilation_context = compilation_context, linking_context = linking_context)

def _implementation(ctx):
    protos = {_import_path(file, ctx.attr.strip_import_prefix): file for file in ctx.files.srcs}
    transitive_protos = depset(
        protos.items(),
        transitive = [target[HydraProtoInfo].transitive_protos for target in ctx.attr.deps],
    )
    root, outputs = _generate(ctx, protos, transitive_protos)
    library = _compile(ctx, root, outputs.values())
    archives = [
        linked.pic_static_library or linked.static_library
        for linker_input in library.linking_context.linker_inputs.to_list()
        if linker_input.owner == ctx.label
        for linked in linker_input.libraries
    ]
    return [
        DefaultInfo(files = depset(outputs.values() + archives)),
        library,
        HydraProtoInfo(
            headers = {path: file for path, file in outputs.items() if file.extension == "h"},
            protos = protos,
            transitive_protos = transitive_protos,
        ),
    ]

_hydra_proto_library = rule(
    implementation = _implementation,
    attrs = {
        "copts": attr.string_list(),
        "deps": attr.label_list(providers = [HydraProtoInfo]),
        "runtime": attr.label_list(providers = [CcInfo]),
        "srcs": attr.label_list(allow_files = [".proto"], allow_empty = False),
        "strip_import_prefix": attr.string(),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
        "_plugin": attr.label(
            default = "//codegen:protoc-gen-hydra",
            executable = True,
            cfg = "host",  # buildifier: disable=attr-cfg
        ),
    },
    fragments = ["cpp"],
    provides = [CcInfo, HydraProtoInfo],
)

def hydra_proto_library(name, srcs, deps = [], strip_import_prefix = "", runtime = None, **kwargs):
    """Generates and compiles .proto files. Use the result as you would a cc_library.

    Args:
      name: the library's name.
      srcs: .proto files. Each is imported, and its headers included, by its path in its workspace.
      deps: the hydra_proto_library targets of the files that they import. The well-known types
        need none.
      strip_import_prefix: a directory to leave off the front of those paths.
      runtime: the C libraries that the generated code needs, in place of //rpc. Only for code
        that is itself part of //rpc.
      **kwargs: `copts`, and what every rule takes, such as `visibility`.
    """
    _hydra_proto_library(
        name = name,
        srcs = srcs,
        deps = deps,
        strip_import_prefix = strip_import_prefix,
        runtime = runtime or [Label("//rpc"), Label("//codegen:well_known")],
        **kwargs
    )

def hydra_nanopb_library(name, srcs, options = [], **kwargs):
    """Generates and compiles nanopb's messages and the embedded client's stubs.

    Args:
      name: the library's name.
      srcs: .proto files of this package. Each is imported, and its headers included, by its path
        in the workspace.
      options: nanopb's .options files, each beside its .proto file.
      **kwargs: what cc_library takes, such as `visibility`.
    """
    directory = name + "_generated"
    stems = ["/".join([directory, native.package_name(), source[:-len(".proto")]]) for source in srcs]
    headers = [stem + extension for stem in stems for extension in [".pb.h", ".hydra.h"]]
    sources = [stem + extension for stem in stems for extension in [".pb.c", ".hydra.c"]]
    plugin = str(Label("//codegen:protoc-gen-hydra"))
    native.genrule(
        name = name + "_sources",
        testonly = kwargs.get("testonly", False),
        srcs = srcs + options,
        outs = headers + sources,
        tools = [plugin],
        cmd = " ".join([
            "protoc -I. --plugin=$(location %s)" % plugin,
            "--nanopb_out=$(RULEDIR)/{0} --hydra_out=$(RULEDIR)/{0}".format(directory),
            "--hydra_opt=nanopb",
        ] + ["$(location %s)" % source for source in srcs]),
    )
    native.cc_library(
        name = name,
        srcs = sources,
        hdrs = headers,
        includes = [directory],
        deps = [Label("//rpc/embedded")],
        **kwargs
    )
