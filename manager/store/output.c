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
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "manager/store/private.h"

#define BOOT_ID_FILE "/proc/sys/kernel/random/boot_id"
#define FILES_PER_SWEEP 2000

/* The disk is asked to keep up in steps of this size, so that the last sync is short. */
#define WRITE_BACK_BYTES (8 * 1024 * 1024)

static const char *const extensions[OUTPUT_STREAM_COUNT] = {"out", "err", "files"};

static char *name_job_directory(const store *store, int64_t job) {
    return format_text("%s/%" PRId64, store->output_directory.text, job);
}

static char *name_file(const store *store, const task_output *output, output_stream stream,
                       bool is_recorded) {
    if (!is_recorded) {
        return format_text("%s/%016" PRIx64 ".%s", store->partial_directory.text,
                           output->attempt_id, extensions[stream]);
    }
    return format_text("%s/%" PRId64 "/%" PRId64 ".%016" PRIx64 ".%s", store->output_directory.text,
                       output->job, output->task, output->attempt_id, extensions[stream]);
}

static bool is_in_file(const task_output *output, output_stream stream) {
    return output->size_bytes[stream] > 0 && !output->inline_data[stream];
}

/* ---- Directories ---- */

/* Removes up to `most` of a directory's files, and then the directory if that empties it. */
static void remove_files(const char *directory, size_t most) {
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
            remove_files(directory, SIZE_MAX);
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
        char *name = name_file(store, output, stream, false);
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
    char *name = name_file(store, output, stream, false);
    int64_t size_bytes = output->size_bytes[stream];
    ProtobufCBinaryData held = {(size_t)size_bytes, output->inline_data[stream]};
    bool was_in_file = is_in_file(output, stream);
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
    char *name = name_file(store, output, stream, output->is_recorded);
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

void task_output_free(task_output *output) {
    for (output_stream stream = 0; stream < OUTPUT_STREAM_COUNT; stream++) {
        free(output->inline_data[stream]);
        output->inline_data[stream] = NULL;
        output->size_bytes[stream] = 0;
    }
}

void store_discard_output(store *store, task_output *output) {
    for (output_stream stream = 0; stream < OUTPUT_STREAM_COUNT; stream++) {
        if (is_in_file(output, stream)) {
            char *name = name_file(store, output, stream, false);
            unlink(name);
            free(name);
        }
    }
    task_output_free(output);
}

/* ---- Carrying on from a saved guest ---- */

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

static int open_recorded(const store *store, const task_output *output, output_stream stream,
                         int access, hydra_status *status) {
    char *name = name_file(store, output, stream, true);
    int fd = open(name, access | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT) {
        hydra_status_set(status, HYDRA_DATA_LOSS, "%s is gone", name);
    } else if (fd < 0) {
        hy_file_error(status, "open", name);
    }
    free(name);
    return fd;
}

int store_open_files(store *store, const task_output *output, hydra_status *status) {
    return open_recorded(store, output, OUTPUT_FILES, O_RDONLY, status);
}

static bool copy_start(int from, const char *name, int64_t size_bytes) {
    int to = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    ssize_t copied = to < 0 ? -1 : 1;
    for (; size_bytes > 0 && copied > 0; size_bytes -= copied) {
        copied = sendfile(to, from, NULL, (size_t)size_bytes);
    }
    return to >= 0 && close(to) == 0 && copied > 0;
}

/* One attempt at a time may append to the saved file itself. Any other gets a copy. */
static bool extend_file(const store *store, const task_output *output, const task_output *saved,
                        output_stream stream, hydra_status *status) {
    int fd = open_recorded(store, saved, stream, O_RDWR, status);
    if (fd < 0) {
        return false;
    }
    char *from = name_file(store, saved, stream, true);
    char *to = name_file(store, output, stream, false);
    int64_t size_bytes = saved->size_bytes[stream];
    struct stat file;
    unlink(to);
    bool ok = hy_directory_create(store->partial_directory.text, status) &&
              ((fstat(fd, &file) == 0 &&
                (file.st_nlink == 1 ? ftruncate(fd, size_bytes) == 0 && link(from, to) == 0
                                    : copy_start(fd, to, size_bytes))) ||
               hy_file_error(status, "write", to));
    if (!ok) {
        unlink(to);
    }
    close(fd);
    free(from);
    free(to);
    return ok;
}

bool store_extend_output(store *store, task_output *output, const task_output *saved,
                         hydra_status *status) {
    int archive = store_open_files(store, saved, status);
    bool ok = archive >= 0 && close(archive) == 0;
    output->extended_id = saved->attempt_id;
    for (output_stream stream = 0; ok && stream < OUTPUT_FILES; stream++) {
        int64_t size_bytes = saved->size_bytes[stream];
        if (output->size_bytes[stream] >= size_bytes) {
            continue;
        }
        if (saved->inline_data[stream]) {
            ProtobufCBinaryData data = {(size_t)size_bytes, saved->inline_data[stream]};
            ok = store_append_output(store, output, stream, data, status);
        } else if ((ok = extend_file(store, output, saved, stream, status))) {
            output->size_bytes[stream] = size_bytes;
        }
    }
    return ok;
}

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
    remove_files(directory, FILES_PER_SWEEP);
    return true;
}

void store_keep_output(const store *store, const task_output *output, change *change) {
    char *directory = NULL;
    for (output_stream stream = 0; stream < OUTPUT_STREAM_COUNT; stream++) {
        if (!is_in_file(output, stream)) {
            continue;
        }
        if (!directory) {
            directory = name_job_directory(store, output->job);
            change_do_first(change, create_directory, directory, store->output_directory.text);
        }
        char *partial = name_file(store, output, stream, false);
        char *recorded = name_file(store, output, stream, true);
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
        if (is_in_file(output, stream)) {
            char *name = name_file(store, output, stream, true);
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
