/* hydractl audit. */
#include <inttypes.h>
#include <string.h>

#include "hydra/v1/people.hydra.h"
#include "hydractl/manager.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

#define METHOD_PREFIX "hydra.v1."

static void print_audit(const void *message) {
    const Hydra__V1__ListAuditResponse *page = message;
    table table = table_with_headings(
        (const char *[]){"ID", "TIME", "USER", "FROM", "METHOD", "OUTCOME", "DETAILS", NULL});
    for (size_t i = 0; i < page->n_entries; i++) {
        const Hydra__V1__AuditEntry *entry = page->entries[i];
        bool has_prefix = !strncmp(entry->method, METHOD_PREFIX, strlen(METHOD_PREFIX));
        table_add(&table, "%" PRId64, entry->id);
        table_add_date(&table, entry->time_ms);
        table_add(&table, "%s", entry->user);
        table_add(&table, "%s", entry->address);
        table_add(&table, "%s", entry->method + (has_prefix ? strlen(METHOD_PREFIX) : 0));
        table_add(&table, "%s", entry->outcome);
        table_add(&table, "%s", entry->details);
    }
    table_print(&table);
    if (page->has_older && page->n_entries > 0) {
        report_note("for older entries, add --before %" PRId64,
                    page->entries[page->n_entries - 1]->id);
    }
}

static exit_status list_audit(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__ListAuditRequest request = HYDRA__V1__LIST_AUDIT_REQUEST__INIT;
    if (!flag_integer(invocation, "before", 1, INT64_MAX, &request.before_id)) {
        return EXIT_USAGE;
    }
    hydra_status status;
    void *reply = hydra_v1_people_list_audit(channel, &request, &prompt_call, &status);
    return show_reply(invocation, &hydra_v1_people_proto, reply, &status, print_audit);
}

const command audit_command = {
    .name = "audit",
    .summary = "List the last 100 administrative actions, newest first",
    .usage = "[--before ID] [--json]",
    .description = "One with no outcome is under way, or was when the manager stopped.",
    .example = "hydractl audit",
    .flags = (const flag[]){{"before", 0, "ID", "start below this entry"}, JSON_FLAG, {0}},
    .run_with_manager = list_audit,
};
