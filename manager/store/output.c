/*
 * Output that outgrows a result's row. An attempt's goes to partial/BOOT/ATTEMPT.out, .err or
 * .files, and is not synced, so it is trusted only until the machine restarts. A result's is a link
 * to that: output/JOB/TASK.ATTEMPT.out. A file is open only while it is read or written.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "manager/store/private.h"

#define BOOT_ID_FILE "/proc/sys/kernel/random/boot_id"

/* The disk is asked to keep up in steps of this size, so that the last sync is short. */
#define WRITE_BACK_BYTES (8 * 1024 * 1024)

static const char *const extensions[OUTPUT_STREAM_COUNT] = {"out", "err", "files"};

char *output_name_file(const store *store, const task_output *output, output_stream stream,
                       bool is_recorded) {
    if (!is_recorded) {
        return format_text("%s/%016" PRIx64 ".%s", store->partial_directory.text,
                           output->attempt_id, extensions[stream]);
    }
    return format_text("%s/%" PRId64 "/%" PRId64 ".%016" PRIx64 ".%s", store->output_directory.text,
                       output->job, output->task, output->attempt_id, extensions[stream]);
}

bool output_is_in_file(const task_output *output, output_stream stream) {
    return output->size_bytes[stream] > 0 && !output->inline_data[stream];
}

/* ---- Directories ---- */

void output_remove_files(const char *directory, size_t most) {
    DIR *listing = opendir(directory);
    for (struct dirent *entry; listing && most > 0 && (entry = readdir(listing)); most--) {
        unlinkat(dirfd(listing), entry->d_name, 0);
    }
    if (listing) {
        closedir(listing);
    }
    rmdir(directory);
}

static void remove_other_boots(const char *parent, const char *boot) {
    DIR *listing = opendir(parent);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        if (entry->d_name[0] != '.' && strcmp(entry->d_name, boot) != 0) {
            char *directory = format_text("%s/%s", parent, entry->d_name);
            output_remove_files(directory, SIZE_MAX);
            free(directory);
        }
    }
    if (listing) {
        closedir(listing);
    }
}

bool store_open_output(store *store, const char *directory, hydra_status *status) {
    char *boot = hy_file_read(BOOT_ID_FILE, NULL);
    if (boot) {
        boot[strspn(boot, "0123456789abcdef-")] = '\0';
    }
    char *parent = format_text("%s/partial", directory);
    remove_other_boots(parent, boot ? boot : "");
    bool ok = hy_path_format(&store->partial_directory, status, "%s/%s", parent,
                             boot ? boot : "unknown") &&
              hy_path_format(&store->output_directory, status, "%s/output", directory) &&
              hy_directory_create(store->output_directory.text, status);
    free(parent);
    free(boot);
    return ok;
}

void store_sweep_attempts(store *store, bool (*is_wanted)(uint64_t attempt_id, void *context),
                          void *context) {
    DIR *listing = opendir(store->partial_directory.text);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        if (entry->d_name[0] != '.' && !is_wanted(strtoull(entry->d_name, NULL, 16), context)) {
            unlinkat(dirfd(listing), entry->d_name, 0);
        }
    }
    if (listing) {
        closedir(listing);
    }
}

/* ---- An attempt's output ---- */

void store_resume_output(store *store, task_output *output) {
    for (output_stream stream = 0; stream < OUTPUT_STREAM_COUNT; stream++) {
        char *name = output_name_file(store, output, stream, false);
        struct stat file;
        bool is_whole = stat(name, &file) == 0 && file.st_size > INLINE_OUTPUT_MAX_BYTES;
        output->size_bytes[stream] = is_whole ? file.st_size : 0;
        free(name);
    }
}

static bool write_at(const char *name, int64_t offset, ProtobufCBinaryData data,
                     hydra_status *status) {
    int fd =
        open(name, O_WRONLY | O_CLOEXEC | (offset == 0 ? O_CREAT | O_TRUNC : 0), S_IRUSR | S_IWUSR);
    bool ok =
        (fd >= 0 && lseek(fd, offset, SEEK_SET) >= 0 && hy_write_all(fd, data.data, data.len)) ||
        hy_file_error(status, "write", name);
    if (ok && offset / WRITE_BACK_BYTES != (offset + (int64_t)data.len) / WRITE_BACK_BYTES) {
        sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    }
    if (fd >= 0) {
        close(fd);
    }
    return ok;
}

static bool append_to_file(const store *store, task_output *output, output_stream stream,
                           ProtobufCBinaryData data, hydra_status *status) {
    char *name = output_name_file(store, output, stream, false);
    int64_t size_bytes = output->size_bytes[stream];
    ProtobufCBinaryData held = {(size_t)size_bytes, output->inline_data[stream]};
    bool was_in_file = output_is_in_file(output, stream);
    bool ok = (was_in_file || (hy_directory_create(store->partial_directory.text, status) &&
                               write_at(name, 0, held, status))) &&
              write_at(name, size_bytes, data, status);
    if (ok) {
        free(output->inline_data[stream]);
        output->inline_data[stream] = NULL;
    } else if (!was_in_file) {
        unlink(name);
    }
    free(name);
    return ok;
}

bool store_append_output(store *store, task_output *output, output_stream stream,
                         ProtobufCBinaryData data, hydra_status *status) {
    size_t size = (size_t)output->size_bytes[stream];
    if (data.len == 0) {
        return true;
    }
    if (size + data.len <= INLINE_OUTPUT_MAX_BYTES) {
        output->inline_data[stream] = must(realloc(output->inline_data[stream], size + data.len));
        memcpy(output->inline_data[stream] + size, data.data, data.len);
    } else if (!append_to_file(store, output, stream, data, status)) {
        return false;
    }
    output->size_bytes[stream] += (int64_t)data.len;
    return true;
}

static bool read_file(const char *name, int64_t offset, ProtobufCBinaryData into,
                      hydra_status *status) {
    int fd = open(name, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT) {
        return hydra_status_set(status, HYDRA_DATA_LOSS,
                                "the rest of the output is gone: the job was forgotten or retried "
                                "meanwhile, or %s was removed",
                                name);
    }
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
    char *name = output_name_file(store, output, stream, output->is_recorded);
    bool ok = read_file(name, offset, into, status);
    free(name);
    return ok;
}

ProtobufCBinaryData store_read_last_output(store *store, const task_output *output,
                                           output_stream stream, size_t most_bytes) {
    int64_t size_bytes = output->size_bytes[stream];
    ProtobufCBinaryData last = {size_bytes < (int64_t)most_bytes ? (size_t)size_bytes : most_bytes,
                                allocate(most_bytes, 1)};
    if (!store_read_output(store, output, stream, size_bytes - (int64_t)last.len, last, NULL)) {
        last.len = 0;
    }
    return last;
}

task_output task_output_copy(const task_output *output) {
    task_output copy = *output;
    for (output_stream stream = 0; stream < OUTPUT_STREAM_COUNT; stream++) {
        if (output->inline_data[stream]) {
            copy.inline_data[stream] = (uint8_t *)copy_bytes(output->inline_data[stream],
                                                             (size_t)output->size_bytes[stream]);
        }
    }
    return copy;
}

void task_output_free(task_output *output) {
    for (output_stream stream = 0; stream < OUTPUT_STREAM_COUNT; stream++) {
        free(output->inline_data[stream]);
        output->inline_data[stream] = NULL;
        output->size_bytes[stream] = 0;
    }
}

void store_discard_output(store *store, task_output *output) {
    for (output_stream stream = 0; stream < OUTPUT_STREAM_COUNT; stream++) {
        if (output_is_in_file(output, stream)) {
            char *name = output_name_file(store, output, stream, false);
            unlink(name);
            free(name);
        }
    }
    task_output_free(output);
}
