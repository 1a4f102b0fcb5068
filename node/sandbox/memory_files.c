/* Files in memory. */
#include "node/sandbox/memory_files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/memory.h"

#ifndef MFD_EXEC
#define MFD_EXEC 0x10U /* since Linux 6.3 */
#endif

#define FILE_NAME "hydra-sandbox"

/* The build makes these out of init.c. */
extern const unsigned char sandbox_init_program[];
extern const size_t sandbox_init_program_bytes;

static int fill(int file, const void *data, size_t size_bytes) {
    if (file >= 0 && !hy_write_all(file, data, size_bytes)) {
        close(file);
        return -1;
    }
    return file;
}

int memory_file_create(const void *data, size_t size_bytes) {
    return fill(memfd_create(FILE_NAME, MFD_CLOEXEC), data, size_bytes);
}

int message_file_create(const ProtobufCMessage *message) {
    size_t size_bytes = 0;
    uint8_t *data = must(hydra_message_encode(message, &size_bytes, NULL));
    int file = memory_file_create(data, size_bytes);
    free(data);
    return file;
}

void *message_file_read(int file, const ProtobufCMessageDescriptor *type, hydra_status *status) {
    struct stat facts = {0};
    fstat(file, &facts);
    uint8_t *data = allocate((size_t)facts.st_size, 1);
    void *message = NULL;
    if (facts.st_size > 0 && pread(file, data, (size_t)facts.st_size, 0) == facts.st_size) {
        message = hydra_message_decode(type, data, (size_t)facts.st_size, status);
    } else {
        hydra_status_set(status, HYDRA_UNAVAILABLE, "cannot read the %s", type->name);
    }
    free(data);
    return message;
}

int program_file_create(const void *program, size_t size_bytes) {
    unsigned flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
    int file = memfd_create(FILE_NAME, flags | MFD_EXEC);
    file = fill(file >= 0 ? file : memfd_create(FILE_NAME, flags), program, size_bytes);
    if (file >= 0 && fcntl(file, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) != 0) {
        close(file);
        return -1;
    }
    return file;
}

int init_program_file(void) {
    static int file = -1;
    return file = file >= 0 ? file
                            : program_file_create(sandbox_init_program, sandbox_init_program_bytes);
}
