/* hydractl user add, set and list. */
#include "cluster/secret.h"
#include "hydra/v1/people.hydra.h"
#include "hydractl/manager.h"
#include "hydractl/people/password.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

static void print_users(Hydra__V1__User *const *users, size_t count) {
    table table = table_with_headings((const char *[]){"NAME", "ROLE", "STATE", "PASSWORD",
                                                       "GROUPS", "PROJECTS", "FULL NAME", NULL});
    for (size_t i = 0; i < count; i++) {
        const Hydra__V1__User *user = users[i];
        table_add(&table, "%s", user->name);
        table_add(&table, "%s", user->is_administrator ? "admin" : "user");
        table_add(&table, "%s", user->is_disabled ? "disabled" : "enabled");
        table_add(&table, "%s", user->has_password ? "yes" : "no");
        table_add_names(&table, user->groups, user->n_groups);
        table_add_names(&table, user->projects, user->n_projects);
        table_add(&table, "%s", user->full_name);
    }
    table_print(&table);
}

/* ---- user add and user set ---- */

extern const command user_add_command;

static void print_user(const void *message) {
    Hydra__V1__User *user = (Hydra__V1__User *)message;
    print_users(&user, 1);
}

static void read_changes(const invocation *invocation, Hydra__V1__SaveUserRequest *request) {
    request->name = invocation->arguments[0];
    request->is_new = invocation->command == &user_add_command;
    if (flag_given(invocation, "full-name")) {
        hydra__v1__save_user_request__set_full_name(request,
                                                    flag_or_empty(invocation, "full-name"));
    }
    if (flag_given(invocation, "admin") || flag_given(invocation, "no-admin")) {
        hydra__v1__save_user_request__set_is_administrator(request,
                                                           flag_given(invocation, "admin"));
    }
    if (flag_given(invocation, "disable") || flag_given(invocation, "enable")) {
        hydra__v1__save_user_request__set_is_disabled(request, flag_given(invocation, "disable"));
    }
    if (flag_given(invocation, "no-password")) {
        hydra__v1__save_user_request__set_password(request, "");
    }
}

static exit_status save_user(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__SaveUserRequest request = HYDRA__V1__SAVE_USER_REQUEST__INIT;
    read_changes(invocation, &request);
    hydra_status status;
    char *password = NULL;
    if (flag_given(invocation, "password")) {
        if (!(password = password_read_new(&status))) {
            return report_status(&status);
        }
        hydra__v1__save_user_request__set_password(&request, password);
    }
    Hydra__V1__User *user = hydra_v1_people_save_user(channel, &request, &prompt_call, &status);
    hy_secret_free(password);
    return show_reply(invocation, &hydra_v1_people_proto, user, &status, print_user);
}

static exit_status run_save(const invocation *invocation) {
    return flags_exclude(invocation, "admin", "no-admin") &&
                   flags_exclude(invocation, "disable", "enable") &&
                   flags_exclude(invocation, "password", "no-password")
               ? with_manager(invocation, save_user)
               : EXIT_USAGE;
}

// clang-format off
#define USER_FLAGS                                                                                 \
    {"full-name", 0, "TEXT", "who they are"},                                                      \
    {"admin", 0, NULL, "make them an administrator"},                                              \
    {"password", 0, NULL, "ask for their password, or read it from standard input"}
// clang-format on

const command user_add_command = {
    .name = "user add",
    .summary = "Add a user",
    .usage = "NAME [--password] [--admin] [--full-name TEXT] [--json]",
    .description = "A user with no password needs a token: hydractl token --role user --name NAME.",
    .example = "hydractl user add ada --full-name \"Ada Lovelace\" --password",
    .flags = (const flag[]){USER_FLAGS, JSON_FLAG, {0}},
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_save,
};

const command user_set_command = {
    .name = "user set",
    .summary = "Change a user's rights or password, or disable them",
    .usage = "NAME [FLAGS]",
    .description = "It takes effect at once, also on open calls. Their jobs run on until they are\n"
                   "cancelled. Users are never removed, since jobs and the ledger name them.",
    .example = "hydractl user set ada --password\nhydractl user set bob --disable",
    .flags = (const flag[]){USER_FLAGS,
                            {"no-admin", 0, NULL, "make them an ordinary user"},
                            {"no-password", 0, NULL, "leave them only their tokens"},
                            {"disable", 0, NULL, "refuse their password, sessions and tokens"},
                            {"enable", 0, NULL, "accept their password and tokens again"},
                            JSON_FLAG,
                            {0}},
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_save,
};

/* ---- user list ---- */

static void print_listing(const void *message) {
    const Hydra__V1__ListUsersResponse *listing = message;
    print_users(listing->users, listing->n_users);
}

static exit_status list_users(const invocation *invocation, hydra_channel *channel) {
    hydra_status status;
    Hydra__V1__ListUsersRequest request = HYDRA__V1__LIST_USERS_REQUEST__INIT;
    void *reply = hydra_v1_people_list_users(channel, &request, &prompt_call, &status);
    return show_reply(invocation, &hydra_v1_people_proto, reply, &status, print_listing);
}

const command user_list_command = {
    .name = "user list",
    .summary = "Show yourself, or as an administrator list the users",
    .usage = "[--json]",
    .example = "hydractl user list",
    .flags = (const flag[]){JSON_FLAG, {0}},
    .run_with_manager = list_users,
};
