/* The system calls that a sandbox refuses. */
#include "node/sandbox/call_filter.h"

#include <errno.h>
#include <seccomp.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "node/sandbox/memory_files.h"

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
