/* Writing a guest's parcel: its environment, its files, and its command or its node. */
#include "node/guest/runner/parcel.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cluster/archive/format.h"
#include "cluster/archive/tree.h"
#include "cluster/program/memory.h"
#include "node/cache/build.h"
#include "node/guest/layout.h"
#include "node/guest/runner/own_program.h"
#include "node/sandbox/memory_files.h"

#define TOKEN_NAME GUEST_NODE_NAME "/token"

static const char *const usual_variables[] = {
    "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME=/root",
    ("PWD=" GUEST_TASK),
};

static bool put(frame frame, void *parcel) {
    frame_header header = {frame.kind, frame.number, (uint32_t)frame.size_bytes};
    errno = E2BIG;
    return frame.size_bytes <= FRAME_MAX_BYTES && fwrite(&header, sizeof header, 1, parcel) == 1 &&
           (frame.size_bytes == 0 || fwrite(frame.data, frame.size_bytes, 1, parcel) == 1);
}

static bool put_text(FILE *parcel, frame_kind kind, const char *text) {
    return put((frame){kind, 0, text, strlen(text)}, parcel);
}

static bool put_words(FILE *parcel, frame_kind kind, const ProtobufCBinaryData *words,
                      size_t count) {
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = put((frame){kind, 0, words[i].data, words[i].len}, parcel);
    }
    return ok;
}

static bool put_variable(FILE *parcel, const char *name, const char *value) {
    char *pair = format_text("%s=%s", name, value);
    bool ok = put_text(parcel, FRAME_VARIABLE, pair);
    free(pair);
    return ok;
}

/* ---- A task ---- */

static bool put_tree(FILE *parcel, const char *directory) {
    bool ok = entries_send_tree(&(entry_sender){.send = put, .context = parcel}, directory,
                                GUEST_TASK_NAME "/");
    if (ok) {
        hy_tree_remove(directory);
    }
    return ok;
}

/* A guest has only one task, so its unit is built where the task will run. */
static bool put_unit(FILE *parcel, const Hydra__Node__Order *order) {
    struct stat facts;
    bool has_script = lstat(UNIT_DIRECTORY "/deploy.sh", &facts) == 0;
    return order->guest->unit_archive.len == 0 ||
           (put_variable(parcel, "HYDRA_UNIT", GUEST_TASK) &&
            put_variable(parcel, "HYDRA_KEEP", GUEST_KEEP) && put_tree(parcel, UNIT_DIRECTORY) &&
            (!has_script || put_text(parcel, FRAME_BUILD, "")));
}

/* One that is not clean matches nothing, and the supervisor says why. */
static bool put_globs(FILE *parcel, const Hydra__Node__Order *order) {
    bool ok = true;
    for (size_t i = 0; ok && i < order->n_outputs; i++) {
        char *glob = copy_bytes(order->outputs[i].data, order->outputs[i].len);
        path clean;
        ok = !hy_entry_name_clean(glob, &clean, NULL) || put_text(parcel, FRAME_GLOB, clean.text);
        free(glob);
    }
    return ok;
}

static bool put_task(FILE *parcel, const Hydra__Node__Order *order) {
    const Hydra__V1__Process *process = order->process;
    const char *node = getenv("HYDRA_NODE");
    return put_variable(parcel, "HYDRA_NODE", node ? node : "") && put_unit(parcel, order) &&
           put_tree(parcel, INPUTS_DIRECTORY) &&
           put_words(parcel, FRAME_VARIABLE, process->environment, process->n_environment) &&
           put_variable(parcel, "HYDRA_UNIT", order->guest->unit_archive.len ? GUEST_TASK : "") &&
           put_words(parcel, FRAME_ARGUMENT, process->arguments, process->n_arguments) &&
           put_globs(parcel, order);
}

static bool mend_deploy_script(hydra_status *status) {
    struct stat facts;
    if (lstat(UNIT_DIRECTORY "/deploy.sh", &facts) != 0 || !S_ISREG(facts.st_mode) ||
        chdir(UNIT_DIRECTORY) != 0) {
        return true;
    }
    bool ok = build_mend_script(status);
    return (chdir("..") == 0 || hy_file_error(status, "leave", "the unit")) && ok;
}

/* ---- A node ---- */

static bool put_token(const entry_sender *sender, const char *token) {
    int file = memory_file_create(token, strlen(token));
    bool ok = file >= 0 && lseek(file, 0, SEEK_SET) == 0 &&
              entries_send_file(sender, file, TOKEN_NAME, S_IRUSR);
    return file >= 0 && close(file) == 0 && ok;
}

static bool put_flag(FILE *parcel, const char *flag, const char *value) {
    return put_text(parcel, FRAME_ARGUMENT, flag) && put_text(parcel, FRAME_ARGUMENT, value);
}

static bool put_node(FILE *parcel, const Hydra__V1__Guest *guest) {
    entry_sender sender = {.send = put, .context = parcel};
    char *cpus = format_text("%d", guest->cpus);
    char *manager = format_text("127.0.0.1:%d", GUEST_MANAGER_PORT);
    bool ok = own_program_send(&sender) && put_token(&sender, guest->node->token) &&
              put_text(parcel, FRAME_LISTEN, "") &&
              put_text(parcel, FRAME_ARGUMENT, GUEST_HOME "/" GUEST_NODE_PROGRAM_NAME) &&
              put_flag(parcel, "--token-file", GUEST_HOME "/" TOKEN_NAME) &&
              put_flag(parcel, "--name", guest->node->name) && put_flag(parcel, "--cpus", cpus) &&
              put_flag(parcel, "--manager", manager) && put_flag(parcel, "--multicast", "off") &&
              put_flag(parcel, "--devices", "none");
    for (size_t i = 0; ok && i < guest->node->n_labels; i++) {
        ok = put_flag(parcel, "--label", guest->node->labels[i]);
    }
    free(manager);
    free(cpus);
    return ok;
}

/* ---- The parcel ---- */

static bool put_all(FILE *parcel, const Hydra__Node__Order *order) {
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(usual_variables); i++) {
        ok = put_text(parcel, FRAME_VARIABLE, usual_variables[i]);
    }
    const Hydra__V1__Guest *guest = order->guest->machine;
    return ok && (guest->node ? put_node(parcel, guest) : put_task(parcel, order)) &&
           put_text(parcel, FRAME_START, "") && fflush(parcel) == 0;
}

bool parcel_create(const Hydra__Node__Order *order, hydra_status *status) {
    if (!mend_deploy_script(status)) {
        return false;
    }
    FILE *parcel = fopen(PARCEL_FILE, "wxe");
    bool ok = (parcel && put_all(parcel, order)) ||
              hy_file_error(status, "give the guest", "its command and files");
    if (parcel) {
        fclose(parcel);
    }
    return ok;
}
