/*
 * Task output. What outgrows a task's row goes to output/JOB/TASK.ATTEMPT.out or .err. A file is
 * open only while it is read or written, so running tasks hold no descriptors.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "manager/store/private.h"

static char *name_directory(const store *store, attempt_id attempt) {
    return format_text("%s/%" PRId64, store->output_directory.text, attempt.job);
}

static char *name_file(const store *store, attempt_id attempt, output_stream stream) {
    return format_text("%s/%" PRId64 "/%" PRId64 ".%d.%s", store->output_directory.text,
                       attempt.job, attempt.task, attempt.number,
                       stream == STANDARD_OUTPUT ? "out" : "err");
}

static bool is_in_file(const task_output *output, output_stream stream) {
    return output->size_bytes[stream] > 0 && !output->inline_data[stream];
}

static bool write_file(const char *name, int flags, ProtobufCBinaryData data,
                       hydra_status *status) {
    int fd = open(name, O_WRONLY | O_CLOEXEC | flags, S_IRUSR | S_IWUSR);
    bool ok =
        (fd >= 0 && hy_write_all(fd, data.data, data.len)) || hy_file_error(status, "write", name);
    if (fd >= 0) {
        close(fd);
    }
    return ok;
}

static bool move_to_file(const store *store, task_output *output, output_stream stream,
                         const char *name, hydra_status *status) {
    char *directory = name_directory(store, output->attempt);
    ProtobufCBinaryData held = {(size_t)output->size_bytes[stream], output->inline_data[stream]};
    bool ok =
        hy_directory_create(directory, status) && write_file(name, O_CREAT | O_TRUNC, held, status);
    free(directory);
    if (ok) {
        free(output->inline_data[stream]);
        output->inline_data[stream] = NULL;
    }
    return ok;
}

bool store_append_output(store *store, task_output *output, output_stream stream,
                         ProtobufCBinaryData data, hydra_status *status) {
    if (data.len == 0) {
        return true;
    }
    size_t size = (size_t)output->size_bytes[stream];
    bool ok = true;
    if (size + data.len <= INLINE_OUTPUT_MAX_BYTES) {
        output->inline_data[stream] = must(realloc(output->inline_data[stream], size + data.len));
        memcpy(output->inline_data[stream] + size, data.data, data.len);
    } else {
        char *name = name_file(store, output->attempt, stream);
        ok = (is_in_file(output, stream) || move_to_file(store, output, stream, name, status)) &&
             write_file(name, O_APPEND, data, status);
        free(name);
    }
    output->size_bytes[stream] += ok ? (int64_t)data.len : 0;
    return ok;
}

static bool read_file(const char *name, int64_t offset, ProtobufCBinaryData into,
                      hydra_status *status) {
    int fd = open(name, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : pread(fd, into.data, into.len, offset);
    bool ok = size == (ssize_t)into.len ||
              hydra_status_set(status, HYDRA_DATA_LOSS, "the manager cannot read %s: %s", name,
                               size < 0 ? strerror(errno) : "it is cut short");
    if (fd >= 0) {
        close(fd);
    }
    return ok;
}

bool store_read_output(store *store, const task_output *output, output_stream stream,
                       int64_t offset, ProtobufCBinaryData into, hydra_status *status) {
    if (into.len == 0) {
        return true;
    }
    if (output->inline_data[stream]) {
        memcpy(into.data, output->inline_data[stream] + offset, into.len);
        return true;
    }
    char *name = name_file(store, output->attempt, stream);
    bool ok = read_file(name, offset, into, status);
    free(name);
    return ok;
}

void store_sync_output(const store *store, const task_output *output, change *change) {
    bool has_files = false;
    for (output_stream stream = 0; stream < OUTPUT_STREAM_COUNT; stream++) {
        if (is_in_file(output, stream)) {
            char *name = name_file(store, output->attempt, stream);
            change_sync_first(change, name);
            free(name);
            has_files = true;
        }
    }
    if (has_files) {
        char *directory = name_directory(store, output->attempt);
        change_sync_first(change, directory);
        change_sync_first(change, store->output_directory.text);
        free(directory);
    }
}

void task_output_free(task_output *output) {
    for (output_stream stream = 0; stream < OUTPUT_STREAM_COUNT; stream++) {
        free(output->inline_data[stream]);
    }
    *output = (task_output){.attempt = output->attempt};
}

void store_discard_output(store *store, task_output *output) {
    for (output_stream stream = 0; stream < OUTPUT_STREAM_COUNT; stream++) {
        char *name = name_file(store, output->attempt, stream);
        unlink(name);
        free(name);
    }
    task_output_free(output);
}
