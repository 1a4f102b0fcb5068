/* One blocking call: greeter_client [TARGET [NAME]] */
#include <stdio.h>

#include "samples/greeter/greeter.hydra.h"

int main(int argc, char **argv) {
    hydra_status status;
    hydra_channel *channel =
        hydra_channel_open(argc > 1 ? argv[1] : "localhost:7000", NULL, &status);
    if (!channel) {
        fprintf(stderr, "%s\n", status.message);
        return 2;
    }

    Helloworld__HelloRequest request = HELLOWORLD__HELLO_REQUEST__INIT;
    request.name = argc > 2 ? argv[2] : "world";
    Helloworld__HelloReply *reply = helloworld_greeter_say_hello(channel, &request, NULL, &status);
    if (reply) {
        puts(reply->message);
    } else {
        fprintf(stderr, "%s: %s\n", hydra_code_name(status.code), status.message);
    }

    hydra_message_free(reply);
    hydra_channel_destroy(channel);
    return status.code == HYDRA_OK ? 0 : 1;
}
