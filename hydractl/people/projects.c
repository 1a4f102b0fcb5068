/* hydractl project add, set and list. */
#include "hydra/v1/people.hydra.h"
#include "hydractl/flag_words.h"
#include "hydractl/manager.h"
#include "hydractl/table.h"

#define MOST_FAIR_SHARE 10000

static void print_projects(Hydra__V1__Project *const *projects, size_t count) {
    table table = table_with_headings((const char *[]){"NAME", "OWNER", "STATE", "FAIR SHARE",
                                                       "MEMBERS", "GROUPS", "DESCRIPTION", NULL});
    for (size_t i = 0; i < count; i++) {
        const Hydra__V1__Project *project = projects[i];
        table_add(&table, "%s", project->name);
        table_add(&table, "%s", project->owner);
        table_add(&table, "%s", project->is_closed ? "closed" : "open");
        table_add(&table, "%d", project->fair_share);
        table_add_names(&table, project->members, project->n_members);
        table_add_names(&table, project->groups, project->n_groups);
        table_add(&table, "%s", project->description);
    }
    table_print(&table);
}

/* ---- project add and project set ---- */

extern const command project_add_command;

static void print_project(const void *message) {
    Hydra__V1__Project *project = (Hydra__V1__Project *)message;
    print_projects(&project, 1);
}

static bool read_changes(const invocation *invocation, Hydra__V1__SaveProjectRequest *request) {
    int32_t fair_share = 0;
    if (!flag_int32(invocation, "fair-share", 1, MOST_FAIR_SHARE, &fair_share) ||
        !flags_exclude(invocation, "close", "open")) {
        return false;
    }
    request->name = invocation->arguments[0];
    request->is_new = invocation->command == &project_add_command;
    if (fair_share != 0) {
        hydra__v1__save_project_request__set_fair_share(request, fair_share);
    }
    if (flag_given(invocation, "owner")) {
        hydra__v1__save_project_request__set_owner(request, flag_or_empty(invocation, "owner"));
    }
    if (flag_given(invocation, "description")) {
        hydra__v1__save_project_request__set_description(request,
                                                         flag_or_empty(invocation, "description"));
    }
    if (flag_given(invocation, "close") || flag_given(invocation, "open")) {
        hydra__v1__save_project_request__set_is_closed(request, flag_given(invocation, "close"));
    }
    return true;
}

static exit_status save_project(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__SaveProjectRequest request = HYDRA__V1__SAVE_PROJECT_REQUEST__INIT;
    if (!read_changes(invocation, &request)) {
        return EXIT_USAGE;
    }
    words added = flag_words(invocation, "add");
    words removed = flag_words(invocation, "remove");
    request.added_members = added.items;
    request.n_added_members = added.count;
    request.removed_members = removed.items;
    request.n_removed_members = removed.count;
    hydra_status status;
    void *project = hydra_v1_people_save_project(channel, &request, &prompt_call, &status);
    words_free(&added);
    words_free(&removed);
    return show_reply(invocation, &hydra_v1_people_proto, project, &status, print_project);
}

// clang-format off
#define PROJECT_FLAGS                                                                              \
    {"add", 0, "USERS", "grant these users access, as in ada,bob"},                                \
    {"description", 0, "TEXT", "what it is for"},                                                  \
    {"owner", 0, "USER", "who grants access and sees its jobs"},                                   \
    {"fair-share", 0, "N", "its weight against other projects, from 1 to 10000"}
// clang-format on

const command project_add_command = {
    .name = "project add",
    .summary = "Add a project",
    .usage = "NAME [--owner USER] [--add USERS] [FLAGS]",
    .description = "Unless the flags say otherwise, it is yours and has a fair share of 1.",
    .example = "hydractl project add vision --owner grace --add ada,bob",
    .flags = (const flag[]){PROJECT_FLAGS, JSON_FLAG, {0}},
    .min_arguments = 1,
    .max_arguments = 1,
    .run_with_manager = save_project,
};

const command project_set_command = {
    .name = "project set",
    .summary = "Grant or withdraw access to a project, or change it",
    .usage = "NAME [FLAGS]",
    .description =
        "Its owner may use --add, --remove and --description. The rest needs an\n"
        "administrator. Projects are never removed, since jobs and the ledger name them.",
    .example = "hydractl project set vision --add cleo --remove bob",
    .flags = (const flag[]){PROJECT_FLAGS,
                            {"remove", 0, "USERS", "withdraw what --add granted"},
                            {"close", 0, NULL, "take no new work"},
                            {"open", 0, NULL, "take work again"},
                            JSON_FLAG,
                            {0}},
    .min_arguments = 1,
    .max_arguments = 1,
    .run_with_manager = save_project,
};

/* ---- project list ---- */

static void print_listing(const void *message) {
    const Hydra__V1__ListProjectsResponse *listing = message;
    print_projects(listing->projects, listing->n_projects);
}

static exit_status list_projects(const invocation *invocation, hydra_channel *channel) {
    hydra_status status;
    Hydra__V1__ListProjectsRequest request = HYDRA__V1__LIST_PROJECTS_REQUEST__INIT;
    void *reply = hydra_v1_people_list_projects(channel, &request, &prompt_call, &status);
    return show_reply(invocation, &hydra_v1_people_proto, reply, &status, print_listing);
}

const command project_list_command = {
    .name = "project list",
    .summary = "List your projects, or as an administrator all of them",
    .usage = "[--json]",
    .example = "hydractl project list",
    .flags = (const flag[]){JSON_FLAG, {0}},
    .run_with_manager = list_projects,
};
