/* A file that keeps the end of a stream: the count of bytes added, and then a ring. */
#include "node/exec/tail_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/files.h"

#define HEADER_BYTES ((int64_t)sizeof(int64_t))

tail_file tail_file_open(char *name) {
    int64_t added_bytes = 0;
    int fd = open(name, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        if (read(fd, &added_bytes, sizeof added_bytes) != HEADER_BYTES || added_bytes < 0) {
            added_bytes = 0;
        }
        close(fd);
    }
    return (tail_file){name, added_bytes};
}

void tail_file_close(tail_file *file) {
    free(file->name);
}

int64_t tail_file_first_kept(const tail_file *file) {
    return file->added_bytes > TAIL_BYTES ? file->added_bytes - TAIL_BYTES : 0;
}

static bool transfer(int fd, int64_t offset, ProtobufCBinaryData data, bool writes) {
    for (size_t done = 0; done < data.len;) {
        int64_t place = (offset + (int64_t)done) % TAIL_BYTES;
        size_t room = (size_t)(TAIL_BYTES - place);
        size_t wanted = data.len - done < room ? data.len - done : room;
        errno = ENODATA; /* for a file that is cut short */
        ssize_t size = writes ? pwrite(fd, data.data + done, wanted, HEADER_BYTES + place)
                              : pread(fd, data.data + done, wanted, HEADER_BYTES + place);
        if (size <= 0) {
            return false;
        }
        done += (size_t)size;
    }
    return true;
}

bool tail_file_add(tail_file *file, ProtobufCBinaryData data, hydra_status *status) {
    int64_t added_bytes = file->added_bytes + (int64_t)data.len;
    int fd = open(file->name, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    bool ok = (fd >= 0 && transfer(fd, file->added_bytes, data, true) &&
               pwrite(fd, &added_bytes, sizeof added_bytes, 0) == HEADER_BYTES) ||
              hy_file_error(status, "write", file->name);
    if (fd >= 0) {
        close(fd);
    }
    file->added_bytes = ok ? added_bytes : file->added_bytes;
    return ok;
}

bool tail_file_read(const tail_file *file, int64_t offset, ProtobufCBinaryData into,
                    hydra_status *status) {
    int fd = open(file->name, O_RDONLY | O_CLOEXEC);
    bool ok =
        (fd >= 0 && transfer(fd, offset, into, false)) || hy_file_error(status, "read", file->name);
    if (fd >= 0) {
        close(fd);
    }
    return ok;
}
