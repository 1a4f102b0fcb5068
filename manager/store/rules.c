/* The rules for placement, and the history of their classes. */
#include "manager/store/private.h"

static bool read_history(store *store, Hydra__V1__JobClass *job_class, hydra_status *status) {
    sqlite3_stmt *row = connection_query(
        store->reader, "SELECT ended, succeeded FROM class_histories WHERE name = ?",
        SQL_VALUES(sql_text(job_class->name)), status);
    job_class->ended_jobs = row ? sqlite3_column_int64(row, 0) : 0;
    job_class->succeeded_jobs = row ? sqlite3_column_int64(row, 1) : 0;
    sqlite3_reset(row);
    return row || status->code == HYDRA_NOT_FOUND;
}

Hydra__V1__Rules *store_get_rules(store *store, hydra_status *status) {
    Hydra__V1__Rules *rules = store_read_message(store, "SELECT rules FROM rules", NULL,
                                                 &hydra__v1__rules__descriptor, status);
    for (size_t i = 0; rules && i < rules->n_classes; i++) {
        if (!read_history(store, rules->classes[i], status)) {
            hydra_message_free(rules);
            return NULL;
        }
    }
    return rules;
}

void store_save_rules(store *store, const Hydra__V1__Rules *rules, const char *removed_class,
                      store_callback *done, void *context) {
    change *change = change_create(done, context);
    change_add_with_message(change, "INSERT OR REPLACE INTO rules (rules, id) VALUES (?, ?)",
                            &rules->base, SQL_VALUES(sql_integer(1)));
    change_add(change, "DELETE FROM class_histories WHERE name = ?",
               SQL_VALUES(sql_text(removed_class)));
    writer_submit(store->writer, change);
}

void store_add_class_history(store *store, const char *name, bool has_succeeded) {
    store_write(store,
                "INSERT INTO class_histories (name, ended, succeeded) VALUES (?, 1, ?) ON CONFLICT "
                "DO UPDATE SET ended = ended + 1, succeeded = succeeded + excluded.succeeded",
                SQL_VALUES(sql_text(name), sql_integer(has_succeeded)), NULL, NULL);
}
