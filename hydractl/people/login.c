/* hydractl login, logout and passwd. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cluster/connect.h"
#include "cluster/files.h"
#include "cluster/program/memory.h"
#include "hydra/v1/sessions.hydra.h"
#include "hydractl/manager.h"
#include "hydractl/people/password.h"
#include "hydractl/report.h"

/* A manager that is away must not keep anyone from logging out. */
static const hydra_call_options logout_call = {.timeout_ms = 5000};

/* ---- login ---- */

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

static Hydra__V1__Session *get_session(hydra_channel *channel, hydra_status *status) {
    Hydra__V1__GetSessionRequest request = HYDRA__V1__GET_SESSION_REQUEST__INIT;
    return hydra_v1_sessions_get_session(channel, &request, &prompt_call, status);
}

static Hydra__V1__Session *try_token(const invocation *invocation, const char *address,
                                     token *token, hydra_status *status) {
    if (!read_given_token(invocation, token, status)) {
        return NULL;
    }
    if (token->role == HYDRA__V1__ROLE__ROLE_NODE) {
        hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                         "this token is for hydra-node: ask an administrator for one from "
                         "\"hydractl token --role user\"");
        return NULL;
    }
    hydra_channel *channel = hy_manager_dial_as_bearer(token, address, NULL, status);
    Hydra__V1__Session *session = channel ? get_session(channel, status) : NULL;
    hydra_channel_destroy(channel);
    return session;
}

/* A password goes only to a manager that --authority or a token, even a dead one, vouches for. */
static hydra_channel *dial_as_nobody(const invocation *invocation, const char *address,
                                     hydra_status *status) {
    const char *authority = flag_value(invocation, "authority");
    hydra_cluster_options options = {.token_file = flag_value(invocation, "token-file")};
    token known = {0};
    if (authority ? !address : !hy_current_token(&options, &known, status)) {
        if (authority || status->code == HYDRA_UNAUTHENTICATED) {
            hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                             "say which cluster, with --manager ADDRESS and --authority FILE: an "
                             "administrator gets the file from \"hydractl authority\"");
        }
        return NULL;
    }
    char fingerprint[HEX_SIZE(DIGEST_BYTES)];
    hydra_tls_options trust = hy_manager_tls_options(&known, fingerprint);
    if (authority) {
        trust.authority_fingerprint = NULL;
        trust.authority_file = authority;
    }
    hydra_tls *tls = hydra_tls_create(&trust, status);
    hydra_channel *channel =
        tls ? hy_manager_dial(&known, address, (hydra_channel_options){.tls = tls}, status) : NULL;
    hydra_tls_destroy(tls);
    return channel;
}

static Hydra__V1__Session *try_password(const invocation *invocation, const char *address,
                                        token *token, hydra_status *status) {
    hydra_channel *channel = dial_as_nobody(invocation, address, status);
    Hydra__V1__LoginRequest request = HYDRA__V1__LOGIN_REQUEST__INIT;
    request.user = flag_or_empty(invocation, "user");
    request.password = channel ? password_read("Password", status) : NULL;
    Hydra__V1__Session *session =
        request.password ? hydra_v1_sessions_login(channel, &request, &prompt_call, status) : NULL;
    hy_secret_free(request.password);
    hydra_channel_destroy(channel);
    if (session && !hy_token_parse(token, session->token, status)) {
        hydra_message_free(session);
        return NULL;
    }
    return session;
}

static bool store_token(const token *token, hydra_status *status) {
    path home;
    path file;
    return hy_home_path(&home, NULL, status) && hy_directory_create(home.text, status) &&
           hy_home_path(&file, LOGIN_TOKEN_FILE, status) &&
           hy_token_write(token, file.text, status);
}

static exit_status run_login(const invocation *invocation) {
    bool has_user = flag_given(invocation, "user");
    if (has_user ? invocation->argument_count > 0 : flag_given(invocation, "authority")) {
        return report_usage(invocation, "give either TOKEN, or --user and perhaps --authority");
    }
    const char *address = hy_current_address(flag_value(invocation, "manager"));
    token token;
    hydra_status status;
    Hydra__V1__Session *session = has_user ? try_password(invocation, address, &token, &status)
                                           : try_token(invocation, address, &token, &status);
    if (!session) {
        return report_manager_failure(&status);
    }
    if (address) {
        hy_token_prefer_address(&token, address);
    }
    bool is_stored = store_token(&token, &status);
    if (is_stored) {
        report_note("logged in to cluster %s as %s", token.cluster_id,
                    session->user ? session->user->name : "");
    }
    hydra_message_free(session);
    return is_stored ? EXIT_OK : report_status(&status);
}

const command login_command = {
    .name = "login",
    .summary = "Log in with a token or a password, for later commands",
    .usage = "[TOKEN | --user NAME [--authority FILE]]",
    .description =
        "Without TOKEN it reads --token-file or standard input, which keeps the token out\n"
        "of the shell's history. With --user it asks for a password, and the session lasts\n"
        "a week. An address given with --manager is remembered.",
    .example = "hydractl login < ada.token\n"
               "hydractl login --user ada --manager head:7400 --authority authority.pem",
    .flags = (const flag[]){{"user", 0, "NAME", "log in with this user's password"},
                            {"authority", 0, "FILE",
                             "the first time: what \"hydractl authority\" prints"},
                            {0}},
    .max_arguments = 1,
    .run = run_login,
};

/* ---- logout ---- */

static void end_session(const invocation *invocation, const char *file) {
    token token;
    if (!hy_token_read(&token, file, NULL)) {
        return;
    }
    hydra_status status;
    const char *address = hy_current_address(flag_value(invocation, "manager"));
    hydra_channel *channel = hy_manager_dial_as_bearer(&token, address, NULL, &status);
    Hydra__V1__LogoutRequest request = HYDRA__V1__LOGOUT_REQUEST__INIT;
    Hydra__V1__LogoutResponse *reply =
        channel ? hydra_v1_sessions_logout(channel, &request, &logout_call, &status) : NULL;
    if (!reply && status.code != HYDRA_UNAUTHENTICATED) {
        report_note("cannot tell the manager, so a session lasts until it expires: %s",
                    status.message);
    }
    hydra_message_free(reply);
    hydra_channel_destroy(channel);
}

static exit_status run_logout(const invocation *invocation) {
    path file;
    hydra_status status;
    if (!hy_home_path(&file, LOGIN_TOKEN_FILE, &status)) {
        return report_status(&status);
    }
    end_session(invocation, file.text);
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
    .summary = "Forget what login stored",
    .usage = "",
    .description = "A password's session ends. A token stays valid until it is revoked.",
    .example = "hydractl logout",
    .run = run_logout,
};

/* ---- passwd ---- */

static exit_status change_password(const invocation *invocation, hydra_channel *channel) {
    (void)invocation;
    hydra_status status;
    Hydra__V1__Session *session = get_session(channel, &status);
    if (!session) {
        return report_manager_failure(&status);
    }
    bool has_password = session->user && session->user->has_password;
    hydra_message_free(session);
    Hydra__V1__ChangePasswordRequest request = HYDRA__V1__CHANGE_PASSWORD_REQUEST__INIT;
    request.old_password = has_password ? password_read("Old password", &status) : copy_text("");
    request.new_password = request.old_password ? password_read_new(&status) : NULL;
    Hydra__V1__ChangePasswordResponse *reply =
        request.new_password
            ? hydra_v1_sessions_change_password(channel, &request, &prompt_call, &status)
            : NULL;
    hy_secret_free(request.old_password);
    hy_secret_free(request.new_password);
    return confirm_reply(reply, &status, "changed your password, and ended your other sessions");
}

const command passwd_command = {
    .name = "passwd",
    .summary = "Change your own password",
    .usage = "",
    .description =
        "Without a terminal it reads the old one, if you have one, and then the new one\n"
        "from standard input, a line each.",
    .example = "hydractl passwd",
    .run_with_manager = change_password,
};
