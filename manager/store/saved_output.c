/* Beginning an attempt's output with that of the saved guest from which it carries on. */
#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "manager/store/private.h"

static int open_recorded(const store *store, const task_output *output, output_stream stream,
                         int access, hydra_status *status) {
    char *name = output_name_file(store, output, stream, true);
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
    char *from = output_name_file(store, saved, stream, true);
    char *to = output_name_file(store, output, stream, false);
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
