/* One stream of an attempt's output. */
#include "node/attempts/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/memory.h"

#define MOST_MEMORY_BYTES (32 * 1024)

/* Well over what the queues and windows between here and the manager's file can hold. */
#define KEPT_AFTER_SENDING_BYTES (4 * 1024 * 1024)

static size_t memory_bytes(const spool *spool) {
    return (size_t)(spool->size_bytes - spool->first_in_memory);
}

void spool_append(spool *spool, const uint8_t *data, size_t size_bytes) {
    spool->memory = must(realloc(spool->memory, memory_bytes(spool) + size_bytes));
    memcpy(spool->memory + memory_bytes(spool), data, size_bytes);
    spool->size_bytes += (int64_t)size_bytes;
}

static bool open_file(spool *spool, const char *directory) {
    char *name = format_text("%s/spool-XXXXXX", directory);
    spool->fd = mkostemp(name, O_CLOEXEC);
    spool->has_file = spool->fd >= 0;
    if (spool->has_file) {
        unlink(name);
    }
    free(name);
    return spool->has_file;
}

static void close_file(spool *spool) {
    if (spool->has_file) {
        close(spool->fd);
        spool->has_file = false;
    }
}

bool spool_settle(spool *spool, const char *directory, int64_t sent_bytes, hydra_status *status) {
    if (memory_bytes(spool) <= MOST_MEMORY_BYTES) {
        return true;
    }
    bool is_written = (spool->has_file || open_file(spool, directory)) &&
                      lseek(spool->fd, spool->first_in_memory, SEEK_SET) >= 0 &&
                      hy_write_all(spool->fd, spool->memory, memory_bytes(spool));
    if (!is_written && sent_bytes < spool->size_bytes) {
        return hy_file_error(status, "keep a task's output in", directory);
    }
    if (!is_written) {
        close_file(spool);
        spool->first_byte = spool->size_bytes;
    }
    free(spool->memory);
    spool->memory = NULL;
    spool->first_in_memory = spool->size_bytes;
    return true;
}

void spool_trim(spool *spool, int64_t sent_bytes) {
    int64_t end = sent_bytes - KEPT_AFTER_SENDING_BYTES;
    if (end - spool->first_byte >= KEPT_AFTER_SENDING_BYTES && end <= spool->first_in_memory) {
        /* Where the file system cannot do this, the room comes back with the attempt's release. */
        fallocate(spool->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, end);
        spool->first_byte = end;
    }
}

bool spool_read(const spool *spool, int64_t offset, ProtobufCBinaryData *into,
                hydra_status *status) {
    bool is_in_memory = offset >= spool->first_in_memory;
    int64_t left = (is_in_memory ? spool->size_bytes : spool->first_in_memory) - offset;
    into->len = left < (int64_t)into->len ? (size_t)left : into->len;
    if (into->len == 0) {
        return true;
    }
    if (is_in_memory) {
        memcpy(into->data, spool->memory + (offset - spool->first_in_memory), into->len);
        return true;
    }
    errno = EIO;
    return pread(spool->fd, into->data, into->len, offset) == (ssize_t)into->len ||
           hy_file_error(status, "read back", "a task's output");
}

void spool_free(spool *spool) {
    close_file(spool);
    free(spool->memory);
}
