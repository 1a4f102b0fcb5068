/* hydractl sandbox: what the tasks of those who are not administrators may reach. */
#include <string.h>

#include "cluster/program/memory.h"
#include "hydra/v1/computation.hydra.h"
#include "hydractl/manager.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

/* ---- Changing ---- */

static size_t length_without_slash(const char *name) {
    size_t length = strlen(name);
    return length > 1 && name[length - 1] == '/' ? length - 1 : length;
}

static bool drop_from(char **paths, size_t *count, const char *name) {
    size_t length = length_without_slash(name);
    for (size_t i = 0; i < *count; i++) {
        if (strlen(paths[i]) == length && !strncmp(paths[i], name, length)) {
            free(paths[i]);
            memmove(&paths[i], &paths[i + 1], (--*count - i) * sizeof *paths);
            return true;
        }
    }
    return false;
}

static bool drop(Hydra__V1__Sandbox *sandbox, const char *name) {
    return drop_from(sandbox->readable_paths, &sandbox->n_readable_paths, name) ||
           drop_from(sandbox->writable_paths, &sandbox->n_writable_paths, name);
}

static void add(Hydra__V1__Sandbox *sandbox, const char *name, bool is_writable) {
    drop(sandbox, name);
    char *copy = copy_bytes(name, length_without_slash(name));
    if (is_writable) {
        sandbox->writable_paths[sandbox->n_writable_paths++] = copy;
    } else {
        sandbox->readable_paths[sandbox->n_readable_paths++] = copy;
    }
}

static char **copy_paths(char *const *paths, size_t count, size_t room) {
    char **copies = allocate(count + room, sizeof *copies);
    for (size_t i = 0; i < count; i++) {
        copies[i] = copy_text(paths[i]);
    }
    return copies;
}

static void free_paths(char **paths, size_t count) {
    for (size_t i = 0; i < count; i++) {
        free(paths[i]);
    }
    free(paths);
}

static bool apply_flags(const invocation *invocation, Hydra__V1__Sandbox *sandbox,
                        hydra_status *status) {
    for (int i = 0; i < invocation->setting_count; i++) {
        const char *name = invocation->settings[i].flag->name;
        const char *value = invocation->settings[i].value;
        if (!strcmp(name, "read") || !strcmp(name, "write")) {
            add(sandbox, value, !strcmp(name, "write"));
        } else if (!strcmp(name, "network")) {
            sandbox->has_network = !strcmp(value, "on");
        } else if (!strcmp(name, "remove") && !drop(sandbox, value)) {
            return hydra_status_set(status, HYDRA_NOT_FOUND,
                                    "%s is not listed: see \"hydractl sandbox\"", value);
        }
    }
    return true;
}

static Hydra__V1__Settings *change(const invocation *invocation, hydra_channel *channel,
                                   Hydra__V1__Sandbox sandbox, hydra_status *status) {
    size_t room = (size_t)invocation->setting_count;
    sandbox.readable_paths = copy_paths(sandbox.readable_paths, sandbox.n_readable_paths, room);
    sandbox.writable_paths = copy_paths(sandbox.writable_paths, sandbox.n_writable_paths, room);
    Hydra__V1__Settings changes = HYDRA__V1__SETTINGS__INIT;
    changes.sandbox = &sandbox;
    Hydra__V1__Settings *settings =
        apply_flags(invocation, &sandbox, status)
            ? hydra_v1_computation_change_settings(channel, &changes, &prompt_call, status)
            : NULL;
    free_paths(sandbox.readable_paths, sandbox.n_readable_paths);
    free_paths(sandbox.writable_paths, sandbox.n_writable_paths);
    return settings;
}

/* ---- The command ---- */

static void add_rows(table *table, char *const *paths, size_t count, const char *access) {
    for (size_t i = 0; i < count; i++) {
        table_add_field(table, paths[i], "%s", access);
    }
}

static void print_sandbox(const void *message) {
    const Hydra__V1__Sandbox *sandbox = message;
    table table = table_with_headings((const char *[]){"WHAT", "ACCESS", NULL});
    add_rows(&table, sandbox->readable_paths, sandbox->n_readable_paths, "read");
    add_rows(&table, sandbox->writable_paths, sandbox->n_writable_paths, "read, write");
    table_add_field(&table, "network", "%s", sandbox->has_network ? "on" : "off");
    table_print(&table);
}

static exit_status show_or_change(const invocation *invocation, hydra_channel *channel) {
    hydra_status status;
    Hydra__V1__GetSettingsRequest request = HYDRA__V1__GET_SETTINGS_REQUEST__INIT;
    Hydra__V1__Settings *settings =
        hydra_v1_computation_get_settings(channel, &request, &prompt_call, &status);
    if (settings && settings->sandbox &&
        (flag_given(invocation, "read") || flag_given(invocation, "write") ||
         flag_given(invocation, "remove") || flag_given(invocation, "network"))) {
        Hydra__V1__Settings *changed = change(invocation, channel, *settings->sandbox, &status);
        hydra_message_free(settings);
        settings = changed;
    }
    void *sandbox = settings && settings->sandbox ? copy_message(&settings->sandbox->base) : NULL;
    hydra_message_free(settings);
    return show_reply(invocation, &hydra_v1_computation_proto, sandbox, &status, print_sandbox);
}

static exit_status run_sandbox(const invocation *invocation) {
    const char *network = flag_value(invocation, "network");
    if (network && strcmp(network, "on") && strcmp(network, "off")) {
        return report_usage(invocation, "--network takes on or off, not \"%s\"", network);
    }
    return with_manager(invocation, show_or_change);
}

const command sandbox_command = {
    .name = "sandbox",
    .summary = "Show what users' tasks may reach, or as an administrator change it",
    .usage = "[--read PATH] [--write PATH] [--remove PATH] [--network on|off] [--json]",
    .description = "The tasks of all who are not administrators see only the system's programs,\n"
                   "their own files and devices, and what is listed here. A path is as it is on\n"
                   "the nodes. The flags repeat, and apply to tasks that start afterwards.",
    .example = "hydractl sandbox --read /data --write /scratch",
    .flags = (const flag[]){{"read", 0, "PATH", "let them read this file or directory"},
                            {"write", 0, "PATH", "let them all read and write it"},
                            {"remove", 0, "PATH", "take it off the list"},
                            {"network", 0, "on|off", "let them use the node's network"},
                            JSON_FLAG,
                            {0}},
    .run = run_sandbox,
};
