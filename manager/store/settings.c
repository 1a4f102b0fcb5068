/* The cluster's settings and the site's rules. */
#include "manager/store/accounts.h"
#include "manager/store/private.h"

bool store_get_setting(store *store, const char *name, int64_t *value, hydra_status *status) {
    return store_read_integer(store, "SELECT value FROM settings WHERE name = ?",
                              SQL_VALUES(sql_text(name)), value, status) ||
           status->code == HYDRA_NOT_FOUND;
}

Hydra__V1__Sandbox *store_get_sandbox(store *store, hydra_status *status) {
    return store_read_message(store, "SELECT sandbox FROM sandbox", NULL,
                              &hydra__v1__sandbox__descriptor, status);
}

void change_save_setting(change *change, const char *name, int64_t value) {
    change_add(change, "INSERT OR REPLACE INTO settings (name, value) VALUES (?, ?)",
               SQL_VALUES(sql_text(name), sql_integer(value)));
}

void store_save_settings(store *store, const Hydra__V1__Settings *settings, store_callback *done,
                         void *context) {
    change *change = change_create(done, context);
    if (hydra__v1__settings__has_retention_ms(settings)) {
        change_save_setting(change, "retention_ms", settings->retention_ms);
    }
    if (hydra__v1__settings__has_lease_ms(settings)) {
        change_save_setting(change, "lease_ms", settings->lease_ms);
    }
    if (settings->sandbox) {
        change_add_with_message(change,
                                "INSERT OR REPLACE INTO sandbox (sandbox, id) VALUES (?, ?)",
                                &settings->sandbox->base, SQL_VALUES(sql_integer(1)));
    }
    writer_submit(store->writer, change);
}

void store_save_site_rules(store *store, const Hydra__V1__SiteRules *rules, store_callback *done,
                           void *context) {
    change *change = change_create(done, context);
    if (hydra__v1__site_rules__has_requires_project(rules)) {
        change_save_setting(change, REQUIRES_PROJECT_SETTING, rules->requires_project);
    }
    if (hydra__v1__site_rules__has_program_timeout_ms(rules)) {
        change_save_setting(change, PROGRAM_TIMEOUT_SETTING, rules->program_timeout_ms);
    }
    writer_submit(store->writer, change);
}
