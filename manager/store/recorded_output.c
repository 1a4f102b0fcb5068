/* Output as a result's or a saved guest's: its columns, and the writer's work on its files. */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "manager/store/private.h"

#define FILES_PER_SWEEP 2000

/* ---- In a row ---- */

sql_value sql_inline_output(const task_output *output, output_stream stream) {
    const uint8_t *data = output->inline_data[stream];
    return sql_blob(data, data ? (size_t)output->size_bytes[stream] : 0);
}

void column_output(sqlite3_stmt *row, int first_column, task_output *output) {
    output->is_recorded = true;
    for (int stream = 0; stream < OUTPUT_STREAM_COUNT; stream++) {
        int data_column = first_column + OUTPUT_STREAM_COUNT + stream;
        int64_t inline_bytes = sqlite3_column_bytes(row, data_column);
        if (inline_bytes > 0) {
            output->inline_data[stream] = (uint8_t *)column_copy(row, data_column);
            output->size_bytes[stream] = inline_bytes;
        } else {
            output->size_bytes[stream] = sqlite3_column_int64(row, first_column + stream);
        }
    }
}

/* ---- The writer's errands ---- */

static char *name_job_directory(const store *store, int64_t job) {
    return format_text("%s/%" PRId64, store->output_directory.text, job);
}

static bool link_file(const char *partial, const char *recorded, hydra_status *status) {
    return hy_file_sync(partial, status) && (link(partial, recorded) == 0 || errno == EEXIST ||
                                             hy_file_error(status, "create", recorded));
}

static bool create_directory(const char *directory, const char *parent, hydra_status *status) {
    return access(directory, F_OK) == 0 ||
           (hy_directory_create(directory, status) && hy_file_sync(parent, status));
}

static bool sync_directory(const char *directory, const char *unused, hydra_status *status) {
    (void)unused;
    return hy_file_sync(directory, status);
}

static bool remove_file(const char *name, const char *unused, hydra_status *status) {
    (void)unused, (void)status;
    unlink(name);
    return true;
}

static bool remove_some_files(const char *directory, const char *unused, hydra_status *status) {
    (void)unused, (void)status;
    output_remove_files(directory, FILES_PER_SWEEP);
    return true;
}

void store_keep_output(const store *store, const task_output *output, change *change) {
    char *directory = NULL;
    for (output_stream stream = 0; stream < OUTPUT_STREAM_COUNT; stream++) {
        if (!output_is_in_file(output, stream)) {
            continue;
        }
        if (!directory) {
            directory = name_job_directory(store, output->job);
            change_do_first(change, create_directory, directory, store->output_directory.text);
        }
        char *partial = output_name_file(store, output, stream, false);
        char *recorded = output_name_file(store, output, stream, true);
        change_do_first(change, link_file, partial, recorded);
        free(partial);
        free(recorded);
    }
    if (directory) {
        change_do_first(change, sync_directory, directory, "");
        free(directory);
    }
}

void store_drop_output(const store *store, const task_output *output, change *change) {
    for (output_stream stream = 0; stream < OUTPUT_STREAM_COUNT; stream++) {
        if (output_is_in_file(output, stream)) {
            char *name = output_name_file(store, output, stream, true);
            change_do_last(change, remove_file, name, "");
            free(name);
        }
    }
}

bool store_drop_job_output(const store *store, int64_t job, change *change) {
    char *directory = name_job_directory(store, job);
    bool exists = access(directory, F_OK) == 0;
    if (exists) {
        change_do_first(change, remove_some_files, directory, "");
    }
    free(directory);
    return exists;
}
