/* The smallest useful server: [GREETER_HTTP=ADDRESS] greeter_server [ADDRESS [MDNS-NAME]] */
#include <stdio.h>
#include <stdlib.h>

#include "samples/greeter/greeter.hydra.h"

static void say_hello(helloworld_greeter_say_hello_call *call,
                      const Helloworld__HelloRequest *request, void *state) {
    (void)state;
    if (request->name[0] == '\0') {
        hydra_call_fail(call->base, HYDRA_INVALID_ARGUMENT, "give a name to greet");
        return;
    }
    char greeting[256];
    if (snprintf(greeting, sizeof greeting, "Hello, %s!", request->name) >= (int)sizeof greeting) {
        hydra_call_fail(call->base, HYDRA_INVALID_ARGUMENT, "that name is too long");
        return;
    }
    Helloworld__HelloReply reply = HELLOWORLD__HELLO_REPLY__INIT;
    reply.message = greeting;
    helloworld_greeter_say_hello_reply(call, &reply);
}

static void print_log(hydra_log_level level, const char *message, void *context) {
    (void)context;
    if (level >= HYDRA_LOG_INFO) {
        fprintf(stderr, "%s\n", message);
    }
}

int main(int argc, char **argv) {
    hydra_server_options options = {
        .listen = argc > 1 ? argv[1] : "localhost:7000",
        .advertise = argc > 2 ? argv[2] : NULL,
        .http = getenv("GREETER_HTTP"),
        .log = print_log,
    };
    hydra_status status;
    hydra_server *server = hydra_server_create(&options, &status);
    if (!server) {
        fprintf(stderr, "%s\n", status.message);
        return 1;
    }
    helloworld_greeter_serve(server, &(helloworld_greeter_handlers){.say_hello = say_hello}, NULL);
    fprintf(stderr, "listening on %s\n", hydra_server_address(server));
    if (options.http) {
        fprintf(stderr, "serving HTTP on %s\n", hydra_server_http_address(server));
    }
    hydra_code result = hydra_server_run(server);
    hydra_server_destroy(server);
    return result == HYDRA_OK ? 0 : 1;
}
