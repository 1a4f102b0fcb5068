/* The program that a sandbox starts with, and the filter of its system calls. */
#include "node/sandbox/memory_files.h"

#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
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

/* ---- The filter ---- */

/* A set-user-ID file in a writable path would lend the task's account to anyone who ran it. */
static const struct {
    const char *name;
    unsigned mode_argument;
} calls_with_modes[] = {
    {"chmod", 1}, {"fchmod", 1}, {"fchmodat", 2}, {"fchmodat2", 2}, {"creat", 1},
    {"open", 2},  {"openat", 3}, {"mknod", 1},    {"mknodat", 2},
};

/* All tasks would share their account's keyring. The last two take modes that no filter sees. */
static const char *const absent_calls[] = {"add_key", "keyctl", "request_key", "openat2",
                                           "io_uring_setup"};

/* Returns 0, or an errno below zero. */
static int add_rules(scmp_filter_ctx filter) {
    int result = 0;
    if (seccomp_arch_native() == SCMP_ARCH_X86_64) {
        result = seccomp_arch_add(filter, SCMP_ARCH_X86);
    } else if (seccomp_arch_native() == SCMP_ARCH_AARCH64) {
        result = seccomp_arch_add(filter, SCMP_ARCH_ARM);
    }
    for (size_t i = 0; result == 0 && i < COUNT_OF(calls_with_modes); i++) {
        result = seccomp_rule_add(
            filter, SCMP_ACT_ERRNO(EPERM), seccomp_syscall_resolve_name(calls_with_modes[i].name),
            1, SCMP_CMP(calls_with_modes[i].mode_argument, SCMP_CMP_MASKED_EQ, S_ISUID, S_ISUID));
    }
    for (size_t i = 0; result == 0 && i < COUNT_OF(absent_calls); i++) {
        result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS),
                                  seccomp_syscall_resolve_name(absent_calls[i]), 0);
    }
    return result;
}

static int create_call_filter(void) {
    int file = memory_file_create(NULL, 0);
    if (file < 0) {
        return -1;
    }
    scmp_filter_ctx filter = must(seccomp_init(SCMP_ACT_ALLOW));
    int result = add_rules(filter);
    result = result == 0 ? seccomp_export_bpf(filter, file) : result;
    seccomp_release(filter);
    if (result != 0) {
        close(file);
        errno = -result;
        return -1;
    }
    return file;
}

int call_filter_file(void) {
    static int file = -1;
    file = file >= 0 ? file : create_call_filter();
    return file >= 0 && lseek(file, 0, SEEK_SET) == 0 ? file : -1;
}
