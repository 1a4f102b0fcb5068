/* hydractl guests. */
#include <inttypes.h>

#include "cluster/program/size.h"
#include "hydra/v1/guests.hydra.h"
#include "hydractl/manager.h"
#include "hydractl/table.h"

static const char *state_name(Hydra__V1__RunningGuest__State state) {
    switch (state) {
    case HYDRA__V1__RUNNING_GUEST__STATE__SAVING:
        return "saving";
    case HYDRA__V1__RUNNING_GUEST__STATE__SAVED:
        return "saved";
    default:
        return "running";
    }
}

static const char *acceleration_name(Hydra__V1__Acceleration acceleration) {
    if (acceleration == HYDRA__V1__ACCELERATION__KVM) {
        return "KVM";
    }
    return acceleration == HYDRA__V1__ACCELERATION__EMULATION ? "emulation" : "";
}

static void print_guests(const void *message) {
    const Hydra__V1__ListGuestsResponse *listing = message;
    table table =
        table_with_headings((const char *[]){"JOB", "TASK", "USER", "IMAGE", "STATE", "NODE",
                                             "USING", "CPUS", "MEMORY", "MOVES", "VCLUSTER", NULL});
    for (size_t i = 0; i < listing->n_guests; i++) {
        const Hydra__V1__RunningGuest *guest = listing->guests[i];
        table_add(&table, "%" PRId64, guest->job_id);
        table_add(&table, "%" PRId64, guest->task_id);
        table_add(&table, "%s", guest->user);
        table_add(&table, "%s", guest->image);
        table_add(&table, "%s", state_name(guest->state));
        table_add(&table, "%s", guest->node);
        table_add(&table, "%s", acceleration_name(guest->acceleration));
        table_add(&table, "%d", guest->cpus);
        table_add(&table, "%s", size_roughly(guest->memory_bytes).text);
        table_add(&table, "%d", guest->move_count);
        table_add(&table, "%s", guest->virtual_cluster);
    }
    table_print(&table);
}

static exit_status list_guests(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__ListGuestsRequest request = HYDRA__V1__LIST_GUESTS_REQUEST__INIT;
    hydra_status status;
    Hydra__V1__ListGuestsResponse *listing =
        hydra_v1_guests_list_guests(channel, &request, &prompt_call, &status);
    return show_reply(invocation, &hydra_v1_guests_proto, listing, &status, print_guests);
}

const command guests_command = {
    .name = "guests",
    .summary = "List your virtual machines that run, or are between two nodes",
    .usage = "[--json]",
    .example = "hydractl guests",
    .flags = (const flag[]){JSON_FLAG, {0}},
    .run_with_manager = list_guests,
};
