/* hydractl settings. */
#include <string.h>

#include "hydra/v1/computation.hydra.h"
#include "hydractl/duration.h"
#include "hydractl/manager.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

#define NO_RETENTION "forever"

static bool read_changes(const invocation *invocation, Hydra__V1__Settings *changes) {
    const char *retention = flag_value(invocation, "retention");
    if (retention) {
        hydra__v1__settings__set_retention_ms(changes, 0);
    }
    if (flag_given(invocation, "lease")) {
        hydra__v1__settings__set_lease_ms(changes, 0);
    }
    return (!retention || !strcmp(retention, NO_RETENTION) ||
            flag_duration(invocation, "retention", &changes->retention_ms)) &&
           flag_duration(invocation, "lease", &changes->lease_ms);
}

static void print_settings(const void *message) {
    const Hydra__V1__Settings *settings = message;
    table table = table_with_headings((const char *[]){"SETTING", "VALUE", "MEANING", NULL});
    table_add(&table, "retention");
    table_add(&table, "%s",
              settings->retention_ms ? duration_exactly(settings->retention_ms).text
                                     : NO_RETENTION);
    table_add(&table, "how long a job and its results are kept after it ends");
    table_add(&table, "lease");
    table_add(&table, "%s", duration_exactly(settings->lease_ms).text);
    table_add(&table, "how long a node may be down before its tasks run elsewhere");
    table_print(&table);
}

static exit_status show_or_change(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__Settings changes = HYDRA__V1__SETTINGS__INIT;
    if (!read_changes(invocation, &changes)) {
        return EXIT_USAGE;
    }
    hydra_status status;
    Hydra__V1__GetSettingsRequest request = HYDRA__V1__GET_SETTINGS_REQUEST__INIT;
    Hydra__V1__Settings *settings =
        flag_given(invocation, "retention") || flag_given(invocation, "lease")
            ? hydra_v1_computation_change_settings(channel, &changes, &prompt_call, &status)
            : hydra_v1_computation_get_settings(channel, &request, &prompt_call, &status);
    return show_reply(invocation, &hydra_v1_computation_proto, settings, &status, print_settings);
}

const command settings_command = {
    .name = "settings",
    .summary = "Show the cluster's settings, or as an administrator change them",
    .usage = "[--retention TIME|" NO_RETENTION "] [--lease TIME] [--json]",
    .description = "A retention also deletes the jobs that have already ended that long ago.",
    .example = "hydractl settings --retention 30d",
    .flags = (const flag[]){{"retention", 0, "TIME", "keep ended jobs this long, or " NO_RETENTION},
                            {"lease", 0, "TIME", "wait this long for a lost node's tasks"},
                            JSON_FLAG,
                            {0}},
    .run_with_manager = show_or_change,
};
