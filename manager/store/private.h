/* What the store's files share: connections, the writer, and the schema. */
#ifndef HYDRA_MANAGER_STORE_PRIVATE_H
#define HYDRA_MANAGER_STORE_PRIVATE_H

#include <sqlite3.h>

#include "cluster/files.h"
#include "manager/store/results.h"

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

/* Reads a query's one integer. */
bool connection_read_integer(connection *connection, const char *sql, const sql_value *values,
                             int64_t *integer, hydra_status *status);

/* Visits each of the query's rows. Having none is no failure. */
typedef void row_visitor(sqlite3_stmt *row, void *context);
bool connection_visit(connection *connection, const char *sql, const sql_value *values,
                      row_visitor *visit, void *context, hydra_status *status);

/* SQL's NULL gives empty text. What is borrowed lasts until the next row. */
char *column_borrow(sqlite3_stmt *row, int column);
void column_text(sqlite3_stmt *row, int column, char *text, size_t size);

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

/*
 * A step that must read before it writes. It runs on the writer's thread with a copy of `data`, and
 * sees every earlier change. If it fails, so does its whole change.
 */
typedef bool database_work(connection *connection, const void *data, hydra_status *status);
void change_add_work(change *change, database_work *work, const void *data, size_t size_bytes);

/* Runs on the writer's thread, and may block. */
typedef bool file_work(const char *first_name, const char *second_name, hydra_status *status);

/* The names are copied. A failure before the statements fails the change; one after is ignored. */
void change_do_first(change *change, file_work *work, const char *first_name,
                     const char *second_name);
void change_do_last(change *change, file_work *work, const char *first_name,
                    const char *second_name);

/* The change is tried again each second if it fails. It may also wait a moment for company. */
void change_retry_until_done(change *change);

typedef struct writer writer;

/* Takes the connection, even if it fails. */
writer *writer_start(connection *connection, hydra_loop *loop, hydra_status *status);
void writer_submit(writer *writer, change *change);
bool writer_is_failing(writer *writer, hydra_status *cause);
void writer_stop(writer *writer);
void writer_destroy(writer *writer);

/* ---- The store ---- */

struct store {
    path output_directory;
    path partial_directory;
    path hook_file;
    connection *reader;
    writer *writer;
    int pending_retry_count;
};

/* So many execs and reservations are kept, so that a repeated request does nothing twice. */
#define REMEMBERED_REQUESTS 10000

/* Its parameter is how many are kept. It counts rows, since ids jump at a restore. */
#define IS_OLD_REQUEST(table) "id <= (SELECT id FROM " table " ORDER BY id DESC LIMIT 1 OFFSET ?)"

/* Each submits a change of one statement. The second is as with change_retry_until_done(). */
void store_write(store *store, const char *sql, const sql_value *values, store_callback *done,
                 void *context);
void store_write_until_done(store *store, const char *sql, const sql_value *values,
                            store_callback *done, void *context);

/* Reads a query's one integer. */
bool store_read_integer(store *store, const char *sql, const sql_value *values, int64_t *integer,
                        hydra_status *status);

/* Reads a query's one message, for hydra_message_free(). */
void *store_read_message(store *store, const char *sql, const sql_value *values,
                         const ProtobufCMessageDescriptor *type, hydra_status *status);

/* Adds a statement with an encoded message, or NULL, as its first value and then `values`. */
void change_add_with_message(change *change, const char *sql, const ProtobufCMessage *message,
                             const sql_value *values);

void change_save_setting(change *change, const char *name, int64_t value);

/* ---- output.c ---- */

bool store_open_output(store *store, const char *directory, hydra_status *status);

/* The stream's file as an attempt's, or as a result's. For free(). */
char *output_name_file(const store *store, const task_output *output, output_stream stream,
                       bool is_recorded);
bool output_is_in_file(const task_output *output, output_stream stream);

/* Removes up to `most` of a directory's files, and then the directory if that empties it. */
void output_remove_files(const char *directory, size_t most);

/* ---- recorded_output.c ---- */

/* Output takes six columns: the sizes of its streams, and then their bytes if those are inline. */
#define OUTPUT_VALUES(output)                                                                      \
    sql_integer((output)->size_bytes[STANDARD_OUTPUT]),                                            \
        sql_integer((output)->size_bytes[STANDARD_ERROR]),                                         \
        sql_integer((output)->size_bytes[OUTPUT_FILES]),                                           \
        sql_inline_output(output, STANDARD_OUTPUT), sql_inline_output(output, STANDARD_ERROR),     \
        sql_inline_output(output, OUTPUT_FILES)
sql_value sql_inline_output(const task_output *output, output_stream stream);
void column_output(sqlite3_stmt *row, int first_column, task_output *output);

/* Makes `change` put an attempt's files on disk as a result's, or remove a result's. */
void store_keep_output(const store *store, const task_output *output, change *change);
void store_drop_output(const store *store, const task_output *output, change *change);

/* Makes `change` remove some of the job's files. Returns whether it has any. */
bool store_drop_job_output(const store *store, int64_t job, change *change);

/* ---- copies.c ---- */

/* If the database is a backup's, gives it a new incarnation and ids that were never used. */
bool copy_set_apart(connection *connection, hydra_status *status);

/* ---- images.c ---- */

/* It makes the change HYDRA_NOT_FOUND if the image has been removed meanwhile. */
void change_give_image_to_new_job(change *change, const Hydra__V1__Image *given);

/* ---- jobs.c, job_changes.c and results.c ---- */

/* What to SET in a job that is stopped. Its parameter is the time. */
#define END_EARLY "cut_short = cut_short OR NOT sealed, sealed = 1, ended_ms = ?"

bool read_job(connection *connection, int64_t id, job_record *job, hydra_status *status);

/* Marks the job as ended if it is sealed and every task has a result. */
void change_end_job_if_done(change *change, int64_t job);
/* Notes that the job uses one of its owner's archives. An empty digest names none. */
void change_add_archive(change *change, int64_t job, const char *digest);

void store_drop_failed_output(store *store, int64_t job, change *change);

#endif
