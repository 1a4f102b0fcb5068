/* What the store's files share: connections, the writer, and the schema. */
#ifndef HYDRA_MANAGER_STORE_PRIVATE_H
#define HYDRA_MANAGER_STORE_PRIVATE_H

#include <sqlite3.h>

#include "cluster/files.h"
#include "manager/store/store.h"

/* ---- Connections ---- */

typedef struct sql_value {
    int type; /* SQLITE_INTEGER, SQLITE_TEXT, SQLITE_BLOB or SQLITE_NULL; 0 ends a list */
    int64_t integer;
    const void *data;
    size_t size_bytes;
} sql_value;

#define SQL_VALUES(...) ((const sql_value[]){__VA_ARGS__, {0}})

sql_value sql_integer(int64_t integer);
sql_value sql_blob(const void *data, size_t size_bytes); /* NULL data gives SQL's NULL */
sql_value sql_text(const char *text);                    /* and so does empty text */

/* For one thread. It keeps each statement prepared, so SQL text must be a string literal. */
typedef struct connection connection;

connection *connection_open(const char *file, hydra_status *status);
void connection_close(connection *connection);
int64_t connection_last_id(const connection *connection);
bool connection_in_transaction(const connection *connection);

/* Runs statements that have no parameters. */
bool connection_run_script(connection *connection, const char *sql, hydra_status *status);

/* Runs one statement. `values` may be NULL. */
bool connection_run(connection *connection, const char *sql, const sql_value *values,
                    hydra_status *status);

/* The query's first row, to read and then sqlite3_reset(); or NULL, with HYDRA_NOT_FOUND for none.
 */
sqlite3_stmt *connection_query(connection *connection, const char *sql, const sql_value *values,
                               hydra_status *status);

/* Copies of a column: for free(), and for hydra_message_free(). */
char *column_copy(sqlite3_stmt *row, int column);
void *column_message(sqlite3_stmt *row, int column, const ProtobufCMessageDescriptor *type,
                     hydra_status *status);

/* ---- The schema ---- */

/* Script N takes the database from version N to N + 1. NULL ends the list. */
extern const char *const schema_migrations[];

/* Runs the scripts that the database has not had, all or none. */
bool schema_migrate(connection *connection, const char *const *migrations, hydra_status *status);

/* ---- The writer ---- */

/* Statements that take effect together or not at all. */
typedef struct change change;

/* With no `done`, a failure is logged. */
change *change_create(store_callback *done, void *context);
void change_add(change *change, const char *sql, const sql_value *values);

/* Puts a file or directory on disk before the statements run. */
void change_sync_first(change *change, const char *name);
void change_retry_until_done(change *change);

typedef struct writer writer;

/* Takes the connection, even if it fails. */
writer *writer_start(connection *connection, hydra_loop *loop, hydra_status *status);
void writer_submit(writer *writer, change *change);
void writer_stop(writer *writer);
void writer_destroy(writer *writer);

/* ---- The store ---- */

struct store {
    path output_directory;
    connection *reader;
    writer *writer;
};

/* Submits a change of one statement. */
void store_write(store *store, const char *sql, const sql_value *values, store_callback *done,
                 void *context);

/* Makes `change` wait until the output's files are on disk. */
void store_sync_output(const store *store, const task_output *output, change *change);

#endif
