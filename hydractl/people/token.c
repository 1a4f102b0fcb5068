/* hydractl token, token list and token revoke. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/name.h"
#include "cluster/program/memory.h"
#include "cluster/secret.h"
#include "hydra/v1/management.hydra.h"
#include "hydractl/manager.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

static const char *const role_names[] = {
    [HYDRA__V1__ROLE__ROLE_UNSPECIFIED] = "unknown",
    [HYDRA__V1__ROLE__ROLE_NODE] = "node",
    [HYDRA__V1__ROLE__ROLE_USER] = "user",
    [HYDRA__V1__ROLE__ROLE_ADMINISTRATOR] = "admin",
};

static const char *name_role(Hydra__V1__Role role) {
    return role_names[(size_t)role < COUNT_OF(role_names) ? role : 0];
}

static const char *name_kind(Hydra__V1__Credential__Kind kind) {
    if (kind == HYDRA__V1__CREDENTIAL__KIND__CERTIFICATE) {
        return "certificate";
    }
    return kind == HYDRA__V1__CREDENTIAL__KIND__SESSION ? "session" : "token";
}

static Hydra__V1__Role chosen_role(const invocation *invocation) {
    const char *name = flag_value(invocation, "role");
    for (size_t role = 0; name && role < COUNT_OF(role_names); role++) {
        if (!strcmp(name, role_names[role])) {
            return (Hydra__V1__Role)role;
        }
    }
    return name ? HYDRA__V1__ROLE__ROLE_UNSPECIFIED : HYDRA__V1__ROLE__ROLE_NODE;
}

/* ---- token ---- */

/* For "hydractl token > FILE", which the shell has made readable by everyone. */
static void make_output_private(void) {
    struct stat output;
    if (fstat(STDOUT_FILENO, &output) == 0 && S_ISREG(output.st_mode) &&
        fchmod(STDOUT_FILENO, output.st_mode & S_IRWXU) != 0) {
        report_note("cannot make the token's file private: %s", strerror(errno));
    }
}

static exit_status issue(const invocation *invocation, hydra_channel *channel) {
    hydra_status status;
    char request_id[RANDOM_ID_SIZE];
    if (!hy_random_id(request_id, &status)) {
        return report_status(&status);
    }
    const char *name = flag_value(invocation, "name");
    Hydra__V1__IssueTokenRequest request = HYDRA__V1__ISSUE_TOKEN_REQUEST__INIT;
    request.request_id = request_id;
    request.role = chosen_role(invocation);
    /* Two people with tokens that have no name must not be one user. */
    const char *usual_name =
        request.role == HYDRA__V1__ROLE__ROLE_USER ? "" : name_role(request.role);
    request.name = (char *)(name ? name : usual_name);
    Hydra__V1__IssueTokenResponse *reply =
        hydra_v1_management_issue_token(channel, &request, &prompt_call, &status);
    if (!reply) {
        return report_manager_failure(&status);
    }
    make_output_private();
    exit_status result = EXIT_OK;
    if (flag_given(invocation, "json")) {
        result = print_as_json(&hydra_v1_management_proto, &reply->base);
    } else {
        print_text(stdout, reply->token);
        putchar('\n');
        report_note("issued token %" PRId64 " (%s); keep it secret, and use it with \"%s\"",
                    reply->credential ? reply->credential->id : 0,
                    reply->credential ? reply->credential->name : "",
                    request.role == HYDRA__V1__ROLE__ROLE_NODE ? "hydra-node --token-file FILE"
                                                               : "hydractl login");
    }
    hydra_message_free(reply);
    return result;
}

static exit_status run_token(const invocation *invocation) {
    hydra_status status;
    const char *name = flag_value(invocation, "name");
    if (chosen_role(invocation) == HYDRA__V1__ROLE__ROLE_UNSPECIFIED) {
        return report_usage(invocation, "--role is node, user or admin");
    }
    if (name && !hy_name_check(name, &status)) {
        return report_usage(invocation, "%s", status.message);
    }
    return with_manager(invocation, issue);
}

const command token_command = {
    .name = "token",
    .summary = "Issue a token for nodes or for a person",
    .usage = "[--role node|user|admin] [--name NAME] [--json]",
    .description =
        "The token is printed once, and is valid until it is revoked. One node token can\n"
        "enrol any number of nodes. A person's token belongs to the user NAME, who is\n"
        "added if there is none, and has whatever rights that user has.",
    .example = "hydractl token > node.token\nhydractl token --role user --name ada",
    .flags =
        (const flag[]){{"role", 0, "ROLE", "what it may do (node)"},
                       {"name", 0, "NAME", "who or what it is for (node, admin, or a new user)"},
                       JSON_FLAG,
                       {0}},
    .run = run_token,
};

/* ---- token list ---- */

static void add_credential(table *table, const Hydra__V1__Credential *credential) {
    table_add(table, "%" PRId64, credential->id);
    table_add(table, "%s", name_kind(credential->kind));
    table_add(table, "%s", name_role(credential->role));
    table_add(table, "%s", credential->name);
    table_add_date(table, credential->created_ms);
}

static void print_credentials(const void *message) {
    const Hydra__V1__ListCredentialsResponse *reply = message;
    table table =
        table_with_headings((const char *[]){"ID", "KIND", "ROLE", "NAME", "ISSUED", NULL});
    for (size_t i = 0; i < reply->n_credentials; i++) {
        add_credential(&table, reply->credentials[i]);
    }
    table_print(&table);
}

static exit_status list_credentials(const invocation *invocation, hydra_channel *channel) {
    hydra_status status;
    Hydra__V1__ListCredentialsRequest request = HYDRA__V1__LIST_CREDENTIALS_REQUEST__INIT;
    Hydra__V1__ListCredentialsResponse *reply =
        hydra_v1_management_list_credentials(channel, &request, &prompt_call, &status);
    return show_reply(invocation, &hydra_v1_management_proto, reply, &status, print_credentials);
}

const command token_list_command = {
    .name = "token list",
    .summary = "List the valid tokens, sessions and node certificates",
    .usage = "[--json]",
    .example = "hydractl token list",
    .flags = (const flag[]){JSON_FLAG, {0}},
    .run_with_manager = list_credentials,
};

/* ---- token revoke ---- */

static exit_status revoke_credential(const invocation *invocation, hydra_channel *channel) {
    hydra_status status;
    Hydra__V1__RevokeCredentialRequest request = HYDRA__V1__REVOKE_CREDENTIAL_REQUEST__INIT;
    request.id = parse_id(invocation->arguments[0]);
    Hydra__V1__Credential *reply =
        hydra_v1_management_revoke_credential(channel, &request, &prompt_call, &status);
    if (!reply) {
        return report_manager_failure(&status);
    }
    bool is_node = reply->kind == HYDRA__V1__CREDENTIAL__KIND__CERTIFICATE;
    report_note("%s %s %" PRId64 " (%s)", is_node ? "removed" : "revoked",
                is_node ? "node" : name_kind(reply->kind), reply->id, reply->name);
    hydra_message_free(reply);
    return EXIT_OK;
}

static exit_status run_token_revoke(const invocation *invocation) {
    if (parse_id(invocation->arguments[0]) == 0) {
        return report_usage(invocation, "ID is a number from \"hydractl token list\"");
    }
    return with_manager(invocation, revoke_credential);
}

const command token_revoke_command = {
    .name = "token revoke",
    .summary = "Revoke a token, session or certificate, and close its connections",
    .usage = "ID",
    .description =
        "Nodes that joined with a revoked token stay. Revoking a node's own certificate\n"
        "removes the node, and frees its name.",
    .example = "hydractl token revoke 7",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_token_revoke,
};
