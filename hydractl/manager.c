/* Reaching the current cluster's manager. */
#include "hydractl/manager.h"

#include <hydra/cluster.h>

#include "hydractl/report.h"
#include "hydractl/table.h"

const hydra_call_options prompt_call = {.timeout_ms = 30000};

hydra_channel *manager_open(const invocation *invocation, hydra_status *status) {
    hydra_cluster_options options = {
        .token_file = flag_value(invocation, "token-file"),
        .manager = flag_value(invocation, "manager"),
    };
    return hydra_cluster_connect(&options, status);
}

exit_status with_manager(const invocation *invocation, manager_action *action) {
    hydra_status status;
    hydra_channel *channel = manager_open(invocation, &status);
    exit_status result = channel ? action(invocation, channel) : report_status(&status);
    hydra_channel_destroy(channel);
    return result;
}

exit_status report_manager_failure(const hydra_status *status) {
    if (status->code != HYDRA_UNAVAILABLE) {
        return report_status(status);
    }
    report_note("the manager is unavailable: %s", status->message);
    return report_failure("start it with \"hydractl up\" or \"hydra-manager\", or say where it is "
                          "with --manager");
}

exit_status show_reply(const invocation *invocation, const hydra_proto_file *file, void *reply,
                       const hydra_status *status, void (*print)(const void *message)) {
    if (!reply) {
        return report_manager_failure(status);
    }
    exit_status result = EXIT_OK;
    if (flag_given(invocation, "json")) {
        result = print_as_json(file, reply);
    } else {
        print(reply);
    }
    hydra_message_free(reply);
    return result;
}

exit_status confirm_reply(void *reply, const hydra_status *status, const char *format, ...) {
    if (!reply) {
        return report_manager_failure(status);
    }
    hydra_message_free(reply);
    va_list arguments;
    va_start(arguments, format);
    report_note_list(format, arguments);
    va_end(arguments);
    return EXIT_OK;
}
