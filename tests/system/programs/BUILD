# Programs that only the system tests run.
cc_binary(
    name = "redial",
    srcs = ["redial.c"],
    deps = ["//samples/greeter:greeter_proto"],
)
