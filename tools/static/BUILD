# What a program needs to be linked with --config=static. Otherwise it adds nothing.

config_setting(
    name = "chosen",
    define_values = {"linking": "static"},
)

cc_library(
    name = "static",
    visibility = [
        "//hydractl:__pkg__",
        "//node:__pkg__",
    ],
    deps = select({
        ":chosen": [":stand_ins"],
        "//conditions:default": [],
    }),
)

cc_library(
    name = "stand_ins",
    srcs = ["stand_ins.c"],
    # An archive does not name the libraries that it needs, as a shared library does.
    linkopts = [
        "-Wl,--wrap=dlopen,--wrap=dlerror,--wrap=__libc_dlopen_mode,--wrap=nl_langinfo",
        "-Wl,--start-group,-larchive,-lacl,-lbz2,-llzma,-lnettle,-lzstd,-lz",
        "-Wl,-lavahi-client,-lavahi-common,-ldbus-1",
        "-Wl,-levent_openssl,-levent_extra,-levent_core,-lssl,-lcrypto,--end-group",
    ],
    linkstatic = True,  # so that an ordinary build needs none of those
    alwayslink = True,
)
