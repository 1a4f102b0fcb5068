/* Opening and closing the store, and the reads and writes that its other files share. */
#include "cluster/program/memory.h"
#include "manager/store/private.h"

static writer *open_writer(const char *file, hydra_loop *loop, hydra_status *status) {
    connection *connection = connection_open(file, status);
    if (!connection ||
        !connection_run_script(connection,
                               "PRAGMA journal_mode = WAL;"
                               "PRAGMA synchronous = FULL;"
                               "PRAGMA temp_store = MEMORY;"
                               "PRAGMA foreign_keys = ON;",
                               status) ||
        !schema_migrate(connection, schema_migrations, status) ||
        !copy_set_apart(connection, status)) {
        connection_close(connection);
        return NULL;
    }
    return writer_start(connection, loop, status);
}

static bool open_parts(store *store, const char *directory, hydra_loop *loop,
                       hydra_status *status) {
    path file;
    if (!hy_path_format(&file, status, "%s/" STORE_DATABASE_FILE, directory) ||
        !hy_path_format(&store->hook_file, status, "%s/" STORE_HOOK_FILE, directory)) {
        return false;
    }
    hydra_status cause;
    store->writer = open_writer(file.text, loop, &cause);
    store->reader = store->writer ? connection_open(file.text, &cause) : NULL;
    if (!store->reader) {
        return hydra_status_set(status, cause.code, "cannot open %s: %s", file.text, cause.message);
    }
    return store_open_output(store, directory, status) && hy_file_sync(directory, status);
}

store *store_open(const char *directory, hydra_loop *loop, hydra_status *status) {
    store *store = allocate(1, sizeof *store);
    if (!open_parts(store, directory, loop, status)) {
        store_destroy(store);
        return NULL;
    }
    return store;
}

void store_stop(store *store) {
    if (store) {
        writer_stop(store->writer);
    }
}

void store_destroy(store *store) {
    if (store) {
        connection_close(store->reader);
        writer_destroy(store->writer);
        free(store);
    }
}

void store_write(store *store, const char *sql, const sql_value *values, store_callback *done,
                 void *context) {
    change *change = change_create(done, context);
    change_add(change, sql, values);
    writer_submit(store->writer, change);
}

void store_write_until_done(store *store, const char *sql, const sql_value *values,
                            store_callback *done, void *context) {
    change *change = change_create(done, context);
    change_retry_until_done(change);
    change_add(change, sql, values);
    writer_submit(store->writer, change);
}

void store_catch_up(store *store, store_callback *done, void *context) {
    writer_submit(store->writer, change_create(done, context));
}

bool store_is_failing(store *store, hydra_status *cause) {
    return writer_is_failing(store->writer, cause);
}

bool store_read_integer(store *store, const char *sql, const sql_value *values, int64_t *integer,
                        hydra_status *status) {
    return connection_read_integer(store->reader, sql, values, integer, status);
}

void *store_read_message(store *store, const char *sql, const sql_value *values,
                         const ProtobufCMessageDescriptor *type, hydra_status *status) {
    sqlite3_stmt *row = connection_query(store->reader, sql, values, status);
    void *message = row ? column_message(row, 0, type, status) : NULL;
    sqlite3_reset(row);
    return message;
}

void change_add_with_message(change *change, const char *sql, const ProtobufCMessage *message,
                             const sql_value *values) {
    size_t count = 0;
    while (values && values[count].type) {
        count++;
    }
    size_t size = 0;
    uint8_t *encoded = message ? must(hydra_message_encode(message, &size, NULL)) : NULL;
    sql_value *all = allocate(count + 2, sizeof *all);
    all[0] = sql_blob(encoded, size);
    for (size_t i = 0; i < count; i++) {
        all[i + 1] = values[i];
    }
    change_add(change, sql, all);
    free(all);
    free(encoded);
}
