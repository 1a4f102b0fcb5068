/* hydractl login and logout. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cluster/connect.h"
#include "cluster/files.h"
#include "hydra/v1/monitoring.hydra.h"
#include "hydractl/manager.h"
#include "hydractl/report.h"

static bool read_given_token(const invocation *invocation, token *token, hydra_status *status) {
    const char *argument = invocation->arguments[0];
    const char *file = flag_value(invocation, "token-file");
    if (argument && strcmp(argument, "-")) {
        return hy_token_parse(token, argument, status);
    }
    if (file && !argument) {
        return hy_token_read(token, file, status);
    }
    if (isatty(STDIN_FILENO)) {
        fputs("Token: ", stderr);
        fflush(stderr);
    }
    char line[2 * TOKEN_TEXT_SIZE];
    return hy_token_parse(token, fgets(line, sizeof line, stdin) ? line : "", status);
}

static bool try_token(const token *token, const char *address, hydra_status *status) {
    Hydra__V1__GetStatusRequest request = HYDRA__V1__GET_STATUS_REQUEST__INIT;
    hydra_channel *channel = hy_manager_dial_as_bearer(token, address, NULL, status);
    Hydra__V1__ClusterStatus *reply =
        channel ? hydra_v1_monitoring_get_status(channel, &request, &prompt_call, status) : NULL;
    bool ok = reply != NULL;
    hydra_message_free(reply);
    hydra_channel_destroy(channel);
    return ok;
}

static bool store_token(const token *token, hydra_status *status) {
    path home;
    path file;
    return hy_home_path(&home, NULL, status) && hy_directory_create(home.text, status) &&
           hy_home_path(&file, LOGIN_TOKEN_FILE, status) &&
           hy_token_write(token, file.text, status);
}

static exit_status run_login(const invocation *invocation) {
    token token;
    hydra_status status;
    if (!read_given_token(invocation, &token, &status)) {
        return report_status(&status);
    }
    if (token.role == HYDRA__V1__ROLE__ROLE_NODE) {
        return report_failure("this token is for hydra-node: ask an administrator for one from "
                              "\"hydractl token --role user\"");
    }
    const char *address = hy_current_address(flag_value(invocation, "manager"));
    if (!try_token(&token, address, &status)) {
        return report_manager_failure(&status);
    }
    if (address) {
        hy_token_prefer_address(&token, address);
    }
    if (!store_token(&token, &status)) {
        return report_status(&status);
    }
    report_note("logged in to cluster %s", token.cluster_id);
    return EXIT_OK;
}

const command login_command = {
    .name = "login",
    .summary = "Check a person's token, and store it for later commands",
    .usage = "[TOKEN]",
    .description =
        "Without TOKEN it reads --token-file or standard input, which keeps the token out\n"
        "of the shell's history. An address given with --manager is remembered.",
    .example = "hydractl login < ada.token",
    .max_arguments = 1,
    .run = run_login,
};

static exit_status run_logout(const invocation *invocation) {
    (void)invocation;
    path file;
    hydra_status status;
    if (!hy_home_path(&file, LOGIN_TOKEN_FILE, &status)) {
        return report_status(&status);
    }
    if (unlink(file.text) == 0) {
        report_note("logged out");
    } else if (errno == ENOENT) {
        report_note("no token was stored");
    } else {
        return report_failure("cannot remove %s: %s", file.text, strerror(errno));
    }
    return EXIT_OK;
}

const command logout_command = {
    .name = "logout",
    .summary = "Forget the token that login stored",
    .usage = "",
    .description = "The token itself stays valid until it is revoked.",
    .example = "hydractl logout",
    .run = run_logout,
};
