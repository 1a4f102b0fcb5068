"""installed_library: a C library laid out as tools/install copies it into a prefix."""

load("//codegen:defs.bzl", "HydraProtoInfo")

# Raised only by a release that breaks the binary interface.
_ABI_VERSION = "0"

_LibraryInfo = provider(
    doc = "What one installed library offers to another that links to it.",
    fields = {
        "inputs": "the linker inputs that it is made of",
        "name": "its name, without `lib`",
        "shared": "its shared library",
    },
)

def _own_inputs(ctx):
    taken = {}
    for required in ctx.attr.requires:
        taken.update({item.owner: True for item in required[_LibraryInfo].inputs})
    inputs = ctx.attr.library[CcInfo].linking_context.linker_inputs.to_list()
    return [item for item in inputs if item.owner not in taken]

def _objects(inputs):
    return [file for item in inputs for part in item.libraries for file in part.pic_objects]

def _link(ctx, toolchain, objects, hidden_archives, system_libraries):
    soname = "lib%s.so.%s" % (ctx.label.name, _ABI_VERSION)
    shared = ctx.actions.declare_file(soname)
    required = [target[_LibraryInfo].shared for target in ctx.attr.requires]
    inputs = objects + hidden_archives + required
    ctx.actions.run(
        executable = toolchain.compiler_executable,
        arguments = (["--sysroot=" + toolchain.sysroot] if toolchain.sysroot else []) + [
            "-shared",
            "-Wl,-soname," + soname,
            "-Wl,-rpath,$ORIGIN",
            "-Wl,-z,defs,-z,relro,-z,now,--as-needed,-Bsymbolic-functions",
            "-Wl,--exclude-libs,ALL",
            "-o",
        ] + [file.path for file in [shared] + inputs] + system_libraries,
        inputs = inputs,
        outputs = [shared],
        use_default_shell_env = True,
        progress_message = "Linking " + soname,
    )
    return shared

def _archive(ctx, toolchain, name, objects):
    static = ctx.actions.declare_file("lib%s.a" % name)
    ctx.actions.run(
        executable = toolchain.ar_executable,
        arguments = ["qcsD"] + [file.path for file in [static] + objects],
        inputs = objects,
        outputs = [static],
        use_default_shell_env = True,
    )
    return static

def _describe(ctx, names, system_libraries):
    requires = [target[_LibraryInfo].name for target in ctx.attr.requires] or ["libprotobuf-c"]
    description = ctx.actions.declare_file(ctx.label.name + ".pc")
    ctx.actions.write(description, "\n".join([
        "prefix=@PREFIX@",
        "includedir=${prefix}/include",
        "libdir=${prefix}/lib",
        "protodir=${prefix}/share/hydra/proto",
        "",
        "Name: " + ctx.label.name,
        "Description: " + ctx.attr.description,
        "Version: @VERSION@",
        "Requires: " + " ".join(requires),
        "Cflags: -I${includedir} -pthread",
        "Libs: -L${libdir} -Wl,-rpath,${libdir} -l%s -pthread" % " -l".join(names),
        "Libs.private: " + " ".join(system_libraries),
        "",
    ]))
    return description

def _public_files(ctx):
    layout = {}
    own_headers = ctx.attr.library.label.package + "/include/"
    for header in ctx.attr.library[CcInfo].compilation_context.headers.to_list():
        if header.path.startswith(own_headers):
            layout["include/" + header.path[len(own_headers):]] = header
    generated = ctx.attr.protos[HydraProtoInfo]
    layout.update({"include/" + path: file for path, file in generated.headers.items()})
    layout.update({"share/hydra/proto/" + path: file for path, file in generated.protos.items()})
    return layout

def _implementation(ctx):
    toolchain = ctx.attr._cc_toolchain[cc_common.CcToolchainInfo]
    inputs = _own_inputs(ctx)
    apart = ctx.attr.protos.label if ctx.attr.static_stubs else None
    objects = _objects([item for item in inputs if item.owner != apart])
    system_libraries = depset([
        flag
        for item in ctx.attr.library[CcInfo].linking_context.linker_inputs.to_list()
        for flag in item.user_link_flags
    ]).to_list()

    names = [ctx.label.name]
    stubs = []
    if apart:
        names.append(ctx.label.name + "-stubs")
        generated = _objects([item for item in inputs if item.owner == apart])
        stubs.append(_archive(ctx, toolchain, names[1], generated))

    shared = _link(ctx, toolchain, objects, stubs, system_libraries)
    layout = _public_files(ctx)
    for library in [shared, _archive(ctx, toolchain, ctx.label.name, objects)] + stubs:
        layout["lib/" + library.basename] = library
    layout["lib/pkgconfig/%s.pc" % ctx.label.name] = _describe(ctx, names, system_libraries)

    manifest = ctx.actions.declare_file(ctx.label.name + ".manifest")
    ctx.actions.write(manifest, "".join([
        "%s %s\n" % (file.path, destination)
        for destination, file in layout.items()
    ]))
    return [
        DefaultInfo(files = depset([manifest] + layout.values())),
        _LibraryInfo(inputs = inputs, name = ctx.label.name, shared = shared),
    ]

installed_library = rule(
    doc = """Builds libNAME, shared and static, and NAME.pc. Each line of NAME.manifest gives a
        file's path as Bazel gives it, and its path in the prefix.""",
    implementation = _implementation,
    attrs = {
        "description": attr.string(mandatory = True),
        "library": attr.label(
            doc = "All that it depends on goes in, except what `requires` already has.",
            mandatory = True,
            providers = [CcInfo],
        ),
        "protos": attr.label(
            doc = "The hydra_proto_library whose headers and .proto files are public.",
            mandatory = True,
            providers = [HydraProtoInfo],
        ),
        "requires": attr.label_list(providers = [_LibraryInfo]),
        "static_stubs": attr.bool(
            doc = """Puts the code of `protos` in libNAME-stubs.a, and exports none of it. A new
                field changes a message's layout, so each program must keep its own copy.""",
        ),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
)
