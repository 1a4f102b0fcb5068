/*
 * Keeps one channel, and calls the greeter once for each line of input, which is that call's
 * timeout in milliseconds: redial TARGET
 */
#include <stdio.h>
#include <stdlib.h>

#include "samples/greeter/greeter.hydra.h"

static void print_log(hydra_log_level level, const char *message, void *context) {
    (void)level;
    (void)context;
    fprintf(stderr, "%s\n", message);
}

int main(int argc, char **argv) {
    hydra_status status;
    hydra_channel *channel = hydra_channel_open(
        argc > 1 ? argv[1] : "", &(hydra_channel_options){.log = print_log}, &status);
    if (!channel) {
        fprintf(stderr, "%s\n", status.message);
        return 2;
    }
    Helloworld__HelloRequest request = HELLOWORLD__HELLO_REQUEST__INIT;
    request.name = "again";
    for (char line[16]; fgets(line, sizeof line, stdin);) {
        hydra_call_options options = {.timeout_ms = strtol(line, NULL, 10)};
        Helloworld__HelloReply *reply =
            helloworld_greeter_say_hello(channel, &request, &options, &status);
        printf("%s %s\n", hydra_code_name(status.code), reply ? reply->message : status.message);
        fflush(stdout);
        hydra_message_free(reply);
    }
    hydra_channel_destroy(channel);
    return 0;
}
