/*
 * Serves Probe on loopback and prints its address. It shuts down gracefully when its input ends.
 * Its limits are small, so that a client meets them.
 */
#include <stdio.h>

#include "tests/rpc/core/rig.h"

static bool admit(hydra_call *call, hydra_status *refusal, void *context) {
    (void)context;
    const char *user = hydra_metadata_get(hydra_call_metadata(call), "user", NULL);
    return !user ||
           hydra_status_set(refusal, HYDRA_PERMISSION_DENIED, "%s may not %300s", user, "");
}

int main(void) {
    hydra_limits limits = {
        .window_bytes = 1000, .max_message_bytes = 2 * MIB, .keepalive_interval_ms = 50};
    start_rig(&(hydra_server_options){.limits = &limits, .admit = admit}, NULL);
    puts(hydra_server_address(server));
    fflush(stdout);
    while (getchar() != EOF) {
    }
    hydra_server_shutdown(server, DEADLINE_SECONDS * 1000);
    hydra_server_run(server);
    return stop_rig(NULL);
}
