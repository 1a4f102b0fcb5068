"""Debian's cross compiler for arm64, with the libraries of --define=sysroot=DIRECTORY."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
load("@bazel_tools//tools/cpp:cc_toolchain_config_lib.bzl", "feature", "flag_group", "flag_set", "tool_path", "with_feature_set")

_TRIPLET = "aarch64-linux-gnu"
_TOOLS = ["ar", "cpp", "gcc", "gcov", "ld", "nm", "objcopy", "objdump", "strip"]
_COMPILING = [ACTION_NAMES.c_compile, ACTION_NAMES.preprocess_assemble]
_LINKING = [
    ACTION_NAMES.cpp_link_dynamic_library,
    ACTION_NAMES.cpp_link_executable,
    ACTION_NAMES.cpp_link_nodeps_dynamic_library,
]

def _flags(actions, flags, modes = []):
    return flag_set(
        actions = actions,
        flag_groups = [flag_group(flags = flags)],
        with_features = [with_feature_set(features = modes)],
    )

def _implementation(ctx):
    sysroot = ctx.var.get("sysroot")
    if not sysroot:
        fail("give --define=sysroot=DIRECTORY (tools/portable --sysroot makes one)")

    # The compiler would otherwise prefer a C library of its own, which gets no security updates.
    libraries = "%s/usr/lib/%s" % (sysroot, _TRIPLET)
    optimising = ["-O2", "-D_FORTIFY_SOURCE=1", "-DNDEBUG", "-ffunction-sections", "-fdata-sections"]
    flags = feature(name = "flags", enabled = True, flag_sets = [
        _flags(_COMPILING, ["-fstack-protector", "-fno-omit-frame-pointer"]),
        _flags(_COMPILING, optimising, ["opt"]),
        _flags(_COMPILING, ["-g"], ["dbg"]),
        _flags(_LINKING, ["-B" + libraries, "-L" + libraries, "-Wl,-z,relro,-z,now"]),
        _flags(_LINKING, ["-Wl,--gc-sections"], ["opt"]),
    ])
    return cc_common.create_cc_toolchain_config_info(
        ctx = ctx,
        toolchain_identifier = _TRIPLET,
        host_system_name = "local",
        target_system_name = _TRIPLET,
        target_cpu = "aarch64",
        target_libc = "glibc",
        compiler = "gcc",
        abi_version = "local",
        abi_libc_version = "local",
        builtin_sysroot = sysroot,
        cxx_builtin_include_directories = [
            "/usr/%s/include" % _TRIPLET,
            "/usr/lib/gcc-cross/" + _TRIPLET,
            sysroot,
        ],
        tool_paths = [
            tool_path(name = tool, path = "/usr/bin/%s-%s" % (_TRIPLET, tool))
            for tool in _TOOLS
        ],
        features = [
            feature(name = "dbg"),
            feature(name = "opt"),
            feature(name = "supports_pic", enabled = True),
            flags,
        ],
    )

arm64_toolchain_config = rule(implementation = _implementation, provides = [CcToolchainConfigInfo])
