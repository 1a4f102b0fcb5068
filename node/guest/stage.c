/* Setting a guest's directory out for its runner, and reading what the runner left there. */
#include "node/guest/stage.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/text.h"
#include "node/guest/emulator.h"
#include "node/guest/layout.h"
#include "node/helper.h"
#include "node/sandbox/places.h"
#include "node/slots/workspace.h"

#define MAX_TRANSFER_BYTES (1 << 30)

/* What a sandbox is shown of a QEMU that is installed outside /usr. */
static const char *const emulator_parts[] = {"bin", "lib", "lib64", "share/qemu"};

/* ---- Before ---- */

/* The directory is made even if there is no archive. */
static bool unpack_into(const char *directory, const char *name, ProtobufCBinaryData *archives,
                        size_t count, hydra_status *status) {
    Hydra__Node__Order order = HYDRA__NODE__ORDER__INIT;
    order.input_archives = archives;
    order.n_input_archives = count > 0 && archives[0].len > 0 ? count : 0;
    path inner;
    return hy_path_format(&inner, status, "%s/%s", directory, name) &&
           hy_directory_create(inner.text, status) && workspace_fill(&order, inner.text, status);
}

static bool unpack_files(const Hydra__Node__Order *order, const char *directory,
                         hydra_status *status) {
    Hydra__Node__GuestOrder *guest = order->guest;
    if (!unpack_into(directory, MACHINE_DIRECTORY, &guest->saved_archive, 1, status)) {
        return false;
    }
    if (guest->saved_archive.len > 0) {
        char *archive = copy_bytes(guest->saved_archive.data, guest->saved_archive.len);
        unlink(archive);
        free(archive);
    }
    return unpack_into(directory, UNIT_DIRECTORY, &guest->unit_archive, 1, status) &&
           unpack_into(directory, INPUTS_DIRECTORY, order->input_archives, order->n_input_archives,
                       status);
}

static int create_file(const char *directory, const char *name, mode_t mode) {
    char *whole = format_text("%s/%s", directory, name);
    int file = open(whole, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    free(whole);
    return file;
}

static bool write_order(const Hydra__Node__Order *order, const char *directory) {
    Hydra__Node__Order own = *order;
    own.confinement = NULL;
    size_t size_bytes = 0;
    uint8_t *encoded = must(hydra_message_encode(&own.base, &size_bytes, NULL));
    int file = create_file(directory, ORDER_FILE, S_IRUSR);
    bool ok = file >= 0 && hy_write_all(file, encoded, size_bytes);
    free(encoded);
    return file >= 0 && close(file) == 0 && ok;
}

/* The program's own file may be hidden from a sandbox, or have been replaced by an upgrade. */
static bool copy_runner(const char *directory) {
    int from = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (from < 0) {
        return false;
    }
    int to = create_file(directory, RUNNER_FILE, S_IRUSR | S_IXUSR);
    ssize_t size = -1;
    while (to >= 0 && (size = sendfile(to, from, NULL, MAX_TRANSFER_BYTES)) > 0) {
    }
    close(from);
    return to >= 0 && close(to) == 0 && size == 0;
}

/* It is shown QEMU, and the image where a task would have its unit, but no path of a task's. */
static Hydra__Node__Order *confine(Hydra__Node__Order runner, const Hydra__Node__Order *order) {
    char *program = copy_bytes(order->guest->emulator.data, order->guest->emulator.len);
    const char *prefix = dirname(dirname(program));
    char *parts[COUNT_OF(emulator_parts)];
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        parts[i] = format_text("%s/%s", prefix, emulator_parts[i]);
    }
    Hydra__V1__Sandbox grants = HYDRA__V1__SANDBOX__INIT;
    grants.has_network = order->guest->has_network;
    grants.readable_paths = parts;
    grants.n_readable_paths = COUNT_OF(parts);
    Hydra__Node__Confinement confinement = *order->confinement;
    confinement.grants = &grants;
    confinement.device_files = (char *[]){KVM_DEVICE};
    confinement.n_device_files = order->guest->has_kvm;
    runner.confinement = &confinement;
    runner.unit_directory = order->guest->image_directory;
    Hydra__Node__Order *copy = copy_message(&runner.base);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        free(parts[i]);
    }
    free(program);
    return copy;
}

static Hydra__Node__Order *describe_runner(const Hydra__Node__Order *order) {
    ProtobufCBinaryData words[] = {
        text_as_bytes(order->confinement ? INNER_TASK "/" RUNNER_FILE : "/proc/self/exe"),
        text_as_bytes(HELPER_FLAG),
        text_as_bytes(GUEST_HELPER),
        order->confinement ? text_as_bytes(INNER_UNIT) : order->guest->image_directory,
    };
    Hydra__V1__Process process = HYDRA__V1__PROCESS__INIT;
    process.arguments = words;
    process.n_arguments = COUNT_OF(words);
    process.timeout_ms = order->process->timeout_ms;
    Hydra__Node__Order runner = HYDRA__NODE__ORDER__INIT;
    runner.process = &process;
    return order->confinement ? confine(runner, order) : copy_message(&runner.base);
}

Hydra__Node__Order *stage_prepare(const Hydra__Node__Order *order, const char *directory,
                                  hydra_status *status) {
    if (!unpack_files(order, directory, status)) {
        return NULL;
    }
    if (!write_order(order, directory) || (order->confinement && !copy_runner(directory))) {
        hy_file_error(status, "write in", directory);
        status->code = HYDRA_RESOURCE_EXHAUSTED;
        return NULL;
    }
    return describe_runner(order);
}

/* ---- After ---- */

/* A guest may have broken out of QEMU, so nothing in the directory is taken on trust. */
static bool is_of_type(const char *directory, const char *name, mode_t type) {
    char *whole = format_text("%s/%s", directory, name);
    struct stat facts;
    bool is_so = lstat(whole, &facts) == 0 && (facts.st_mode & S_IFMT) == type;
    free(whole);
    return is_so;
}

static slot_outcome read_verdict(const char *directory) {
    slot_outcome verdict = {0};
    char *name = format_text("%s/" VERDICT_FILE, directory);
    int file = is_of_type(directory, VERDICT_FILE, S_IFREG) ? open(name, O_RDONLY | O_CLOEXEC) : -1;
    if (file >= 0) {
        if (read(file, &verdict, sizeof verdict) != sizeof verdict ||
            (unsigned)verdict.kind > HYDRA__V1__OUTCOME__KIND__SAVED ||
            (unsigned)verdict.acceleration > HYDRA__V1__ACCELERATION__EMULATION) {
            verdict = (slot_outcome){0};
        }
        close(file);
    }
    free(name);
    verdict.reason[sizeof verdict.reason - 1] = '\0';
    return verdict;
}

static void blame_runner(slot_outcome *outcome) {
    Hydra__V1__Outcome ending = slot_outcome_message(outcome);
    char *description = outcome_describe(&ending);
    snprintf(outcome->reason, sizeof outcome->reason, "the guest's runner failed: %s", description);
    free(description);
    outcome->kind = HYDRA__V1__OUTCOME__KIND__UNKNOWN;
    outcome->code = 0;
}

const char *stage_conclude(const char *directory, slot_outcome *outcome) {
    slot_outcome verdict = read_verdict(directory);
    outcome->acceleration = verdict.acceleration;
    if (outcome->kind != HYDRA__V1__OUTCOME__KIND__TIMED_OUT && !verdict.kind) {
        blame_runner(outcome);
    } else if (outcome->kind != HYDRA__V1__OUTCOME__KIND__TIMED_OUT) {
        outcome->kind = verdict.kind;
        outcome->code = verdict.code;
        escape_text(verdict.reason, outcome->reason, sizeof outcome->reason);
    }
    if (!is_of_type(directory, MACHINE_DIRECTORY, S_IFDIR) ||
        !is_of_type(directory, RESULTS_DIRECTORY, S_IFDIR)) {
        return NULL;
    }
    switch (outcome->kind) {
    case HYDRA__V1__OUTCOME__KIND__SAVED:
        return MACHINE_DIRECTORY;
    case HYDRA__V1__OUTCOME__KIND__EXITED:
    case HYDRA__V1__OUTCOME__KIND__SIGNALLED:
    case HYDRA__V1__OUTCOME__KIND__TIMED_OUT:
    case HYDRA__V1__OUTCOME__KIND__OUT_OF_MEMORY:
        return RESULTS_DIRECTORY;
    default:
        return NULL;
    }
}
