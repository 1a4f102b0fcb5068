/* The thread that writes. Changes that arrive during one commit share the next, and its sync. */
#include <pthread.h>
#include <string.h>
#include <time.h>

#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "manager/store/private.h"

#define RETRY_SECONDS 1

typedef struct step {
    const char *sql;
    sql_value *values;
} step;

struct change {
    change *next;
    step *steps;
    size_t step_count;
    char **files;
    size_t file_count;
    bool retries;
    store_callback *done;
    void *context;
    hydra_status status;
    int64_t id;
};

typedef struct change_list {
    change *first;
    change *last;
} change_list;

struct writer {
    connection *connection;
    hydra_loop *loop;
    pthread_t thread;

    pthread_mutex_t mutex; /* guards `waiting` and `stopping` */
    pthread_cond_t wake;
    change_list waiting;
    bool stopping;

    change_list postponed; /* the thread's own: failed, and to be tried again */
};

/* ---- Changes ---- */

change *change_create(store_callback *done, void *context) {
    change *change = allocate(1, sizeof *change);
    change->done = done;
    change->context = context;
    return change;
}

/* One allocation holds the list and its data. */
static sql_value *copy_values(const sql_value *values) {
    size_t count = 0;
    size_t data_bytes = 0;
    for (; values[count].type; count++) {
        data_bytes += values[count].size_bytes;
    }
    sql_value *copy = allocate(1, (count + 1) * sizeof *copy + data_bytes);
    char *data = (char *)(copy + count + 1);
    for (size_t i = 0; i < count; i++) {
        copy[i] = values[i];
        copy[i].data = data;
        if (values[i].size_bytes > 0) {
            data = mempcpy(data, values[i].data, values[i].size_bytes);
        }
    }
    return copy;
}

void change_add(change *change, const char *sql, const sql_value *values) {
    change->steps = grow(change->steps, change->step_count, sizeof(step));
    change->steps[change->step_count++] = (step){sql, copy_values(values)};
}

void change_sync_first(change *change, const char *name) {
    change->files = grow(change->files, change->file_count, sizeof(char *));
    change->files[change->file_count++] = copy_text(name);
}

void change_retry_until_done(change *change) {
    change->retries = true;
}

static void change_finish(change *change) {
    if (change->done) {
        change->done(&change->status, change->id, change->context);
    } else if (change->status.code != HYDRA_OK) {
        log_error("%s", change->status.message);
    }
    for (size_t i = 0; i < change->step_count; i++) {
        free(change->steps[i].values);
    }
    for (size_t i = 0; i < change->file_count; i++) {
        free(change->files[i]);
    }
    free(change->steps);
    free(change->files);
    free(change);
}

static void finish_all(void *first) {
    for (change *next = first; next;) {
        change *change = next;
        next = change->next;
        change_finish(change);
    }
}

static void append(change_list *list, change *change) {
    change->next = NULL;
    *(list->first ? &list->last->next : &list->first) = change;
    list->last = change;
}

/* ---- The thread ---- */

static bool apply(connection *connection, change *change) {
    hydra_status *status = &change->status;
    for (size_t i = 0; i < change->file_count; i++) {
        if (!hy_file_sync(change->files[i], status)) {
            return false;
        }
    }
    if (!connection_run(connection, "SAVEPOINT change", NULL, status)) {
        return false;
    }
    bool ok = true;
    for (size_t i = 0; ok && i < change->step_count; i++) {
        ok = connection_run(connection, change->steps[i].sql, change->steps[i].values, status);
    }
    change->id = ok ? connection_last_id(connection) : 0;
    if (!ok) {
        connection_run(connection, "ROLLBACK TO change", NULL, NULL);
    }
    connection_run(connection, "RELEASE change", NULL, NULL);
    return ok;
}

/* Leaves each change's outcome in its status. */
static void commit(connection *connection, change *first) {
    hydra_status failure;
    bool ok = connection_run(connection, "BEGIN IMMEDIATE", NULL, &failure);
    for (change *change = first; ok && change; change = change->next) {
        change->status.code = HYDRA_OK;
        /* Some errors, such as a full disk, roll back the whole transaction. */
        if (!apply(connection, change) && !connection_in_transaction(connection)) {
            failure = change->status;
            ok = false;
        }
    }
    if (ok && connection_run(connection, "COMMIT", NULL, &failure)) {
        return;
    }
    connection_run(connection, "ROLLBACK", NULL, NULL);
    for (change *change = first; change; change = change->next) {
        change->status = failure;
    }
}

static void hand_back(writer *writer, change *first, bool may_retry) {
    change_list finished = {0};
    for (change *next = first; next;) {
        change *change = next;
        next = change->next;
        bool again = may_retry && change->retries && change->status.code != HYDRA_OK;
        append(again ? &writer->postponed : &finished, change);
    }
    if (finished.first && !hydra_loop_post(writer->loop, finish_all, finished.first)) {
        out_of_memory();
    }
}

/* Waits for changes, or for the time to try the postponed ones again, and returns both. */
static change *take_batch(writer *writer, bool *stopping) {
    struct timespec retry_time;
    clock_gettime(CLOCK_MONOTONIC, &retry_time);
    retry_time.tv_sec += RETRY_SECONDS;
    change_list postponed = writer->postponed;
    writer->postponed = (change_list){0};

    pthread_mutex_lock(&writer->mutex);
    int timed_out = 0;
    while (!writer->waiting.first && !writer->stopping && !timed_out) {
        timed_out = postponed.first
                        ? pthread_cond_timedwait(&writer->wake, &writer->mutex, &retry_time)
                        : pthread_cond_wait(&writer->wake, &writer->mutex);
    }
    change *batch = writer->waiting.first;
    writer->waiting = (change_list){0};
    *stopping = writer->stopping;
    pthread_mutex_unlock(&writer->mutex);

    if (postponed.first) {
        postponed.last->next = batch;
        return postponed.first;
    }
    return batch;
}

static void *run_writer(void *context) {
    writer *writer = context;
    for (bool stopping = false; !stopping;) {
        bool was_failing = writer->postponed.first != NULL;
        change *batch = take_batch(writer, &stopping);
        if (batch) {
            commit(writer->connection, batch);
            hand_back(writer, batch, !stopping);
        }
        if (writer->postponed.first && !was_failing) {
            log_error("%s; trying again each second", writer->postponed.first->status.message);
        }
    }
    return NULL;
}

/* ---- The interface ---- */

writer *writer_start(connection *connection, hydra_loop *loop, hydra_status *status) {
    writer *writer = allocate(1, sizeof *writer);
    writer->connection = connection;
    writer->loop = loop;
    pthread_mutex_init(&writer->mutex, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&writer->wake, &monotonic);
    pthread_condattr_destroy(&monotonic);

    int error = pthread_create(&writer->thread, NULL, run_writer, writer);
    if (error) {
        hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "cannot start a thread: %s",
                         strerror(error));
        writer->stopping = true;
        writer_destroy(writer);
        return NULL;
    }
    return writer;
}

void writer_submit(writer *writer, change *change) {
    /* Only this thread sets `stopping`. */
    if (writer->stopping) {
        hydra_status_set(&change->status, HYDRA_UNAVAILABLE, "the manager is stopping");
        change_finish(change);
        return;
    }
    pthread_mutex_lock(&writer->mutex);
    append(&writer->waiting, change);
    pthread_cond_signal(&writer->wake);
    pthread_mutex_unlock(&writer->mutex);
}

void writer_stop(writer *writer) {
    if (writer->stopping) {
        return;
    }
    pthread_mutex_lock(&writer->mutex);
    writer->stopping = true;
    pthread_cond_signal(&writer->wake);
    pthread_mutex_unlock(&writer->mutex);
    pthread_join(writer->thread, NULL);
}

void writer_destroy(writer *writer) {
    if (!writer) {
        return;
    }
    writer_stop(writer);
    pthread_cond_destroy(&writer->wake);
    pthread_mutex_destroy(&writer->mutex);
    connection_close(writer->connection);
    free(writer);
}
