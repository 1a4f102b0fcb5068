/* SQLite connections, with bound parameters and a cache of prepared statements. */
#include <stdio.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "manager/store/private.h"

/* Only another program, such as the sqlite3 shell, can keep the database busy. */
#define BUSY_TIMEOUT_MS 5000

typedef struct prepared {
    const char *sql;
    sqlite3_stmt *statement;
} prepared;

struct connection {
    sqlite3 *database;
    prepared *statements;
    size_t statement_count;
};

sql_value sql_integer(int64_t integer) {
    return (sql_value){.type = SQLITE_INTEGER, .integer = integer};
}

sql_value sql_blob(const void *data, size_t size_bytes) {
    return (sql_value){data ? SQLITE_BLOB : SQLITE_NULL, 0, data, size_bytes};
}

sql_value sql_text(const char *text) {
    return (sql_value){text[0] ? SQLITE_TEXT : SQLITE_NULL, 0, text, strlen(text)};
}

static bool fail(const connection *connection, hydra_status *status) {
    int error = sqlite3_errcode(connection->database);
    hydra_code code = HYDRA_UNAVAILABLE;
    if (error == SQLITE_CONSTRAINT) {
        code = HYDRA_ALREADY_EXISTS;
    } else if (error == SQLITE_FULL) {
        code = HYDRA_RESOURCE_EXHAUSTED;
    }
    return hydra_status_set(status, code, "the manager's database: %s",
                            sqlite3_errmsg(connection->database));
}

connection *connection_open(const char *file, hydra_status *status) {
    connection *connection = allocate(1, sizeof *connection);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(file, &connection->database, flags, NULL) != SQLITE_OK) {
        fail(connection, status);
        connection_close(connection);
        return NULL;
    }
    sqlite3_busy_timeout(connection->database, BUSY_TIMEOUT_MS);
    return connection;
}

void connection_close(connection *connection) {
    if (!connection) {
        return;
    }
    for (size_t i = 0; i < connection->statement_count; i++) {
        sqlite3_finalize(connection->statements[i].statement);
    }
    sqlite3_close(connection->database);
    free(connection->statements);
    free(connection);
}

int64_t connection_last_id(const connection *connection) {
    return sqlite3_last_insert_rowid(connection->database);
}

bool connection_in_transaction(const connection *connection) {
    return !sqlite3_get_autocommit(connection->database);
}

bool connection_run_script(connection *connection, const char *sql, hydra_status *status) {
    return sqlite3_exec(connection->database, sql, NULL, NULL, NULL) == SQLITE_OK ||
           fail(connection, status);
}

static sqlite3_stmt *prepare(connection *connection, const char *sql) {
    for (size_t i = 0; i < connection->statement_count; i++) {
        if (connection->statements[i].sql == sql) {
            return connection->statements[i].statement;
        }
    }
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v3(connection->database, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement,
                           NULL) != SQLITE_OK) {
        return NULL;
    }
    connection->statements =
        grow(connection->statements, connection->statement_count, sizeof(prepared));
    connection->statements[connection->statement_count++] = (prepared){sql, statement};
    return statement;
}

static int bind_value(sqlite3_stmt *statement, int index, const sql_value *value) {
    int size = (int)value->size_bytes;
    switch (value->type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, index, value->integer);
    case SQLITE_TEXT:
        return sqlite3_bind_text(statement, index, value->data, size, SQLITE_STATIC);
    case SQLITE_BLOB:
        return sqlite3_bind_blob(statement, index, value->data, size, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, index);
    }
}

/* Takes the statement's first step. `*row` is NULL if that finished it. */
static bool start(connection *connection, const char *sql, const sql_value *values,
                  sqlite3_stmt **row, hydra_status *status) {
    *row = NULL;
    sqlite3_stmt *statement = prepare(connection, sql);
    int result = statement ? SQLITE_OK : SQLITE_ERROR;
    for (int i = 0; result == SQLITE_OK && values && values[i].type; i++) {
        result = bind_value(statement, i + 1, &values[i]);
    }
    if (result == SQLITE_OK) {
        result = sqlite3_step(statement);
    }
    if (result == SQLITE_ROW) {
        *row = statement;
        return true;
    }
    bool ok = result == SQLITE_DONE || fail(connection, status);
    sqlite3_reset(statement);
    return ok;
}

bool connection_run(connection *connection, const char *sql, const sql_value *values,
                    hydra_status *status) {
    sqlite3_stmt *row;
    bool ok = start(connection, sql, values, &row, status);
    sqlite3_reset(row);
    return ok;
}

sqlite3_stmt *connection_query(connection *connection, const char *sql, const sql_value *values,
                               hydra_status *status) {
    sqlite3_stmt *row;
    if (start(connection, sql, values, &row, status) && !row) {
        hydra_status_set(status, HYDRA_NOT_FOUND, "there is no such record");
    }
    return row;
}

void column_text(sqlite3_stmt *row, int column, char *text, size_t size) {
    const char *stored = (const char *)sqlite3_column_text(row, column);
    snprintf(text, size, "%s", stored ? stored : "");
}

bool connection_read_integer(connection *connection, const char *sql, const sql_value *values,
                             int64_t *integer, hydra_status *status) {
    sqlite3_stmt *row = connection_query(connection, sql, values, status);
    if (row) {
        *integer = sqlite3_column_int64(row, 0);
        sqlite3_reset(row);
    }
    return row != NULL;
}

bool connection_visit(connection *connection, const char *sql, const sql_value *values,
                      row_visitor *visit, void *context, hydra_status *status) {
    sqlite3_stmt *row;
    bool ok = start(connection, sql, values, &row, status);
    if (row) {
        int result = SQLITE_ROW;
        for (; result == SQLITE_ROW; result = sqlite3_step(row)) {
            visit(row, context);
        }
        ok = result == SQLITE_DONE || fail(connection, status);
        sqlite3_reset(row);
    }
    return ok;
}

char *column_borrow(sqlite3_stmt *row, int column) {
    char *text = (char *)sqlite3_column_text(row, column);
    return text ? text : "";
}

char *column_copy(sqlite3_stmt *row, int column) {
    const void *data = sqlite3_column_blob(row, column);
    return copy_bytes(data, (size_t)sqlite3_column_bytes(row, column));
}

void *column_message(sqlite3_stmt *row, int column, const ProtobufCMessageDescriptor *type,
                     hydra_status *status) {
    const void *data = sqlite3_column_blob(row, column);
    return hydra_message_decode(type, data ? data : "", (size_t)sqlite3_column_bytes(row, column),
                                status);
}
