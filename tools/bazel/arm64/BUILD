# The toolchain of --config=arm64.

load(":toolchain.bzl", "arm64_toolchain_config")

cc_toolchain_suite(
    name = "arm64",
    tags = ["manual"],
    toolchains = {"aarch64": ":toolchain"},
)

cc_toolchain(
    name = "toolchain",
    all_files = ":nothing",
    compiler_files = ":nothing",
    dwp_files = ":nothing",
    linker_files = ":nothing",
    objcopy_files = ":nothing",
    strip_files = ":nothing",
    tags = ["manual"],
    toolchain_config = ":config",
)

arm64_toolchain_config(
    name = "config",
    tags = ["manual"],
)

filegroup(name = "nothing")
