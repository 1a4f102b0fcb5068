/* hydractl authority. */
#include "hydra/v1/management.hydra.h"
#include "hydractl/manager.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

static void print_authority(const void *message) {
    const Hydra__V1__Authority *reply = message;
    print_lines(reply->certificate);
}

static exit_status export_authority(const invocation *invocation, hydra_channel *channel) {
    hydra_status status;
    Hydra__V1__GetAuthorityRequest request = HYDRA__V1__GET_AUTHORITY_REQUEST__INIT;
    Hydra__V1__Authority *reply =
        hydra_v1_management_get_authority(channel, &request, &prompt_call, &status);
    return show_reply(invocation, &hydra_v1_management_proto, reply, &status, print_authority);
}

const command authority_command = {
    .name = "authority",
    .summary = "Print the certificate that other clients need to trust the manager",
    .usage = "[--json]",
    .description = "The manager's own certificate holds the name \"hydra-manager\".",
    .example = "hydractl authority > authority.pem",
    .flags = (const flag[]){JSON_FLAG, {0}},
    .run_with_manager = export_authority,
};
