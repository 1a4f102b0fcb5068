/* The site's own rules. */
#include "manager/accounting/site.h"

#include <hydra/json.h>
#include <sys/stat.h>

#include "cluster/program/memory.h"
#include "hydra/v1/accounting.hydra.h"

#define DEFAULT_PROGRAM_TIMEOUT_MS 10000

char *site_path(const manager *manager, const char *file) {
    return format_text("%s/%s", manager->directory.text, file);
}

/* A broken link counts, so that a filter that has gone astray lets nothing through. */
bool site_has_program(const char *path) {
    struct stat facts;
    return lstat(path, &facts) == 0;
}

bool site_read_rules(manager *manager, Hydra__V1__SiteRules *rules, hydra_status *status) {
    int64_t requires_project = 0;
    int64_t timeout_ms = DEFAULT_PROGRAM_TIMEOUT_MS;
    bool ok =
        store_get_setting(manager->store, REQUIRES_PROJECT_SETTING, &requires_project, status) &&
        store_get_setting(manager->store, PROGRAM_TIMEOUT_SETTING, &timeout_ms, status);
    hydra__v1__site_rules__init(rules);
    hydra__v1__site_rules__set_requires_project(rules, requires_project != 0);
    hydra__v1__site_rules__set_program_timeout_ms(rules, timeout_ms);
    return ok;
}

bool site_check_project(manager *manager, const job_record *job, hydra_status *status) {
    Hydra__V1__SiteRules rules;
    return job->project != 0 || job->is_by_administrator ||
           (site_read_rules(manager, &rules, status) &&
            (!rules.requires_project ||
             hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                              "every job on this cluster needs a project, and this one has none: "
                              "ask a project's owner for access, and submit it there")));
}

site_program *site_run(manager *manager, site_order order, const ProtobufCMessage *message,
                       hydra_status *status) {
    Hydra__V1__SiteRules rules;
    if (!site_read_rules(manager, &rules, status)) {
        return NULL;
    }
    const hydra_proto_file *file = &hydra_v1_accounting_proto;
    hydra_schema *schema = hydra_schema_create(&file, 1, status);
    hydra_json_options options = {.write_defaults = true};
    char *json = schema ? hydra_json_from_message(schema, message, &options, status) : NULL;
    order.input = json;
    order.time_limit_ms = rules.program_timeout_ms;
    site_program *program = json ? site_program_start(manager->loop.base, &order, status) : NULL;
    free(json);
    hydra_schema_destroy(schema);
    return program;
}
