/* hydractl group add, set, remove and list. */
#include "hydra/v1/people.hydra.h"
#include "hydractl/flag_words.h"
#include "hydractl/manager.h"
#include "hydractl/table.h"

static void print_groups(Hydra__V1__Group *const *groups, size_t count) {
    table table = table_with_headings((const char *[]){"NAME", "PROJECT", "MEMBERS", NULL});
    for (size_t i = 0; i < count; i++) {
        table_add(&table, "%s", groups[i]->name);
        table_add(&table, "%s", groups[i]->project);
        table_add_names(&table, groups[i]->members, groups[i]->n_members);
    }
    table_print(&table);
}

/* ---- group add and group set ---- */

extern const command group_add_command;

static void print_group(const void *message) {
    Hydra__V1__Group *group = (Hydra__V1__Group *)message;
    print_groups(&group, 1);
}

static exit_status save_group(const invocation *invocation, hydra_channel *channel) {
    words added = flag_words(invocation, "add");
    words removed = flag_words(invocation, "remove");
    Hydra__V1__SaveGroupRequest request = HYDRA__V1__SAVE_GROUP_REQUEST__INIT;
    request.name = invocation->arguments[0];
    request.is_new = invocation->command == &group_add_command;
    request.added_members = added.items;
    request.n_added_members = added.count;
    request.removed_members = removed.items;
    request.n_removed_members = removed.count;
    if (flag_given(invocation, "project") || flag_given(invocation, "no-project")) {
        hydra__v1__save_group_request__set_project(&request, flag_or_empty(invocation, "project"));
    }
    hydra_status status;
    Hydra__V1__Group *group = hydra_v1_people_save_group(channel, &request, &prompt_call, &status);
    words_free(&added);
    words_free(&removed);
    return show_reply(invocation, &hydra_v1_people_proto, group, &status, print_group);
}

static exit_status run_save(const invocation *invocation) {
    return flags_exclude(invocation, "project", "no-project") ? with_manager(invocation, save_group)
                                                              : EXIT_USAGE;
}

// clang-format off
#define GROUP_FLAGS                                                                                \
    {"add", 0, "USERS", "add these members, as in ada,bob"},                                       \
    {"project", 0, "NAME", "let its members use this project"}
// clang-format on

const command group_add_command = {
    .name = "group add",
    .summary = "Add a group of users",
    .usage = "NAME [--add USERS] [--project NAME] [--json]",
    .example = "hydractl group add students --add ada,bob --project vision",
    .flags = (const flag[]){GROUP_FLAGS, JSON_FLAG, {0}},
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_save,
};

const command group_set_command = {
    .name = "group set",
    .summary = "Change a group's members or its project",
    .usage = "NAME [FLAGS]",
    .example = "hydractl group set students --add cleo --remove bob",
    .flags = (const flag[]){GROUP_FLAGS,
                            {"remove", 0, "USERS", "remove these members"},
                            {"no-project", 0, NULL, "take its project away"},
                            JSON_FLAG,
                            {0}},
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_save,
};

/* ---- group remove ---- */

static exit_status remove_group(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__RemoveGroupRequest request = HYDRA__V1__REMOVE_GROUP_REQUEST__INIT;
    request.name = invocation->arguments[0];
    hydra_status status;
    void *reply = hydra_v1_people_remove_group(channel, &request, &prompt_call, &status);
    return confirm_reply(reply, &status, "removed group %s", request.name);
}

const command group_remove_command = {
    .name = "group remove",
    .summary = "Remove a group, and the access that it gave",
    .usage = "NAME",
    .example = "hydractl group remove students",
    .min_arguments = 1,
    .max_arguments = 1,
    .run_with_manager = remove_group,
};

/* ---- group list ---- */

static void print_listing(const void *message) {
    const Hydra__V1__ListGroupsResponse *listing = message;
    print_groups(listing->groups, listing->n_groups);
}

static exit_status list_groups(const invocation *invocation, hydra_channel *channel) {
    hydra_status status;
    Hydra__V1__ListGroupsRequest request = HYDRA__V1__LIST_GROUPS_REQUEST__INIT;
    void *reply = hydra_v1_people_list_groups(channel, &request, &prompt_call, &status);
    return show_reply(invocation, &hydra_v1_people_proto, reply, &status, print_listing);
}

const command group_list_command = {
    .name = "group list",
    .summary = "List your groups, or as an administrator all of them",
    .usage = "[--json]",
    .example = "hydractl group list",
    .flags = (const flag[]){JSON_FLAG, {0}},
    .run_with_manager = list_groups,
};
