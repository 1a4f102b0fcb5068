/* The thread that writes. Changes that arrive during one commit share the next, and its sync. */
#include <pthread.h>
#include <string.h>
#include <time.h>

#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "manager/store/private.h"

#define RETRY_MS 1000

/* A sync costs more than a trivial task does, so results that come in a rush share one. */
#define LEAST_MS_BETWEEN_PATIENT_COMMITS 20
#define NANOSECONDS_PER_MS 1000000

typedef struct step {
    const char *sql;
    database_work *work; /* instead of `sql`: its one value is its data */
    sql_value *values;
} step;

typedef struct errand {
    file_work *work;
    char *names[2];
    bool is_last;
} errand;

struct change {
    change *next;
    step *steps;
    size_t step_count;
    errand *errands;
    size_t errand_count;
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

    pthread_mutex_t mutex; /* guards the members down to `failure` */
    pthread_cond_t wake;
    change_list waiting;
    bool is_urgent; /* a caller waits for one of them */
    bool stopping;
    hydra_status failure; /* of a postponed change, if there is one */

    change_list postponed; /* the thread's own: failed, and to be tried again */
    int64_t committed_at_ms;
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
    change->steps[change->step_count++] = (step){.sql = sql, .values = copy_values(values)};
}

void change_add_work(change *change, database_work *work, const void *data, size_t size_bytes) {
    change_add(change, NULL, SQL_VALUES(sql_blob(data, size_bytes)));
    change->steps[change->step_count - 1].work = work;
}

static void add_errand(change *change, file_work *work, const char *first_name,
                       const char *second_name, bool is_last) {
    change->errands = grow(change->errands, change->errand_count, sizeof(errand));
    change->errands[change->errand_count++] =
        (errand){work, {copy_text(first_name), copy_text(second_name)}, is_last};
}

void change_do_first(change *change, file_work *work, const char *first_name,
                     const char *second_name) {
    add_errand(change, work, first_name, second_name, false);
}

void change_do_last(change *change, file_work *work, const char *first_name,
                    const char *second_name) {
    add_errand(change, work, first_name, second_name, true);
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
    for (size_t i = 0; i < change->errand_count; i++) {
        free(change->errands[i].names[0]);
        free(change->errands[i].names[1]);
    }
    free(change->steps);
    free(change->errands);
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

static bool run_errands(const change *change, bool last_ones, hydra_status *status) {
    for (size_t i = 0; i < change->errand_count; i++) {
        const errand *each = &change->errands[i];
        if (each->is_last == last_ones && !each->work(each->names[0], each->names[1], status)) {
            return false;
        }
    }
    return true;
}

static bool apply(connection *connection, change *change) {
    hydra_status *status = &change->status;
    if (!run_errands(change, false, status)) {
        return false;
    }
    if (!connection_run(connection, "SAVEPOINT change", NULL, status)) {
        return false;
    }
    bool ok = true;
    for (size_t i = 0; ok && i < change->step_count; i++) {
        const step *each = &change->steps[i];
        ok = each->work ? each->work(connection, each->values->data, status)
                        : connection_run(connection, each->sql, each->values, status);
    }
    status->code = ok ? HYDRA_OK : status->code; /* work may have looked for what is not there */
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
        if (change->status.code == HYDRA_OK) {
            run_errands(change, true, NULL);
        }
        bool again = may_retry && change->retries && change->status.code != HYDRA_OK;
        append(again ? &writer->postponed : &finished, change);
    }
    if (finished.first && !hydra_loop_post(writer->loop, finish_all, finished.first)) {
        out_of_memory();
    }
}

/* Returns false once the time has come. */
static bool wait_until(writer *writer, int64_t time_ms) {
    struct timespec time = {time_ms / MS_PER_SECOND, time_ms % MS_PER_SECOND * NANOSECONDS_PER_MS};
    return pthread_cond_timedwait(&writer->wake, &writer->mutex, &time) == 0;
}

/* Waits for changes, or for the time to try the postponed ones again, and returns both. */
static change *take_batch(writer *writer, bool *stopping) {
    change_list postponed = writer->postponed;
    writer->postponed = (change_list){0};

    pthread_mutex_lock(&writer->mutex);
    writer->failure = postponed.first ? postponed.first->status : (hydra_status){HYDRA_OK, ""};
    while (!writer->waiting.first && !postponed.first && !writer->stopping) {
        pthread_cond_wait(&writer->wake, &writer->mutex);
    }
    int64_t pause_ms = postponed.first ? RETRY_MS : LEAST_MS_BETWEEN_PATIENT_COMMITS;
    while (!writer->is_urgent && !writer->stopping &&
           wait_until(writer, writer->committed_at_ms + pause_ms)) {
    }
    change *batch = writer->waiting.first;
    writer->waiting = (change_list){0};
    writer->is_urgent = false;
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
            writer->committed_at_ms = monotonic_ms();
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
    if (!writer->waiting.first || !change->retries) {
        pthread_cond_signal(&writer->wake);
    }
    writer->is_urgent |= !change->retries;
    append(&writer->waiting, change);
    pthread_mutex_unlock(&writer->mutex);
}

bool writer_is_failing(writer *writer, hydra_status *cause) {
    pthread_mutex_lock(&writer->mutex);
    *cause = writer->failure;
    pthread_mutex_unlock(&writer->mutex);
    return cause->code != HYDRA_OK;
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
