/* Keeping a guest between two nodes. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "manager/array.h"
#include "manager/guests/clusters.h"
#include "manager/guests/guest.h"

/* ---- A task's save ---- */

bool save_load(const job *job, int64_t task, saved_guest **save, hydra_status *status) {
    *save = NULL;
    saved_guest next;
    if (!job->spec->image) {
        return true;
    }
    if (!store_next_save(job->manager->store, job->record.id, task - 1, &next, status)) {
        return status->code == HYDRA_NOT_FOUND;
    }
    if (next.output.task == task) {
        *save = allocate(1, sizeof **save);
        **save = next;
    } else {
        task_output_free(&next.output);
    }
    return true;
}

void save_free(saved_guest *save) {
    if (save) {
        task_output_free(&save->output);
        free(save);
    }
}

void save_drop(task *task) {
    if (task->save) {
        store_drop_save(task->job->manager->store, task->save);
        save_free(task->save);
        task->save = NULL;
    }
}

uint64_t save_id(const task *task) {
    return task->save ? task->save->output.attempt_id : 0;
}

/* ---- Carrying on ---- */

bool guest_carry_on(guest *guest, hydra_status *status) {
    attempt *attempt = guest->attempt;
    task *task = attempt->task;
    const saved_guest *save = task->save;
    if (!save) {
        return true;
    }
    if (!store_extend_output(task->job->manager->store, &attempt->output, &save->output, status)) {
        if (status->code == HYDRA_DATA_LOSS) {
            log_warning("job %" PRId64 " task %" PRId64 " starts afresh: %s", task->job->record.id,
                        array_task_id(task->job->spec, task->number), status->message);
            save_drop(task);
        }
        return false;
    }
    guest->earlier_bytes[STANDARD_OUTPUT] = save->output.size_bytes[STANDARD_OUTPUT];
    guest->earlier_bytes[STANDARD_ERROR] = save->output.size_bytes[STANDARD_ERROR];
    guest->earlier = (spending){.wall_ms = save->wall_ms, .cpu_ms = save->cpu_ms};
    guest->move_count = save->move_count;
    return true;
}

const task *saves_find(const node *node, const Hydra__V1__ArchiveName *name) {
    for (const attempt *each = LIST_FIRST(&node->lease.attempts); each;
         each = LIST_NEXT(each, node_link)) {
        const task *task = each->task;
        if (task->save && task->job->record.owner == name->owner &&
            !strcmp(task->save->digest.text, name->digest)) {
            return task;
        }
    }
    return NULL;
}

bool save_open(const task *task, open_archive *archive, hydra_status *status) {
    const saved_guest *save = task->save;
    *archive = (open_archive){
        .owner = task->job->record.owner,
        .digest = save->digest,
        .fd = store_open_files(task->job->manager->store, &save->output, status),
        .size_bytes = save->output.size_bytes[OUTPUT_FILES],
    };
    return archive->fd >= 0;
}

void guest_complete_outcome(const guest *guest, Hydra__V1__Outcome *outcome) {
    outcome->wall_ms += guest->earlier.wall_ms;
    outcome->cpu_ms += guest->earlier.cpu_ms;
    outcome->move_count = guest->move_count;
}

/* ---- Saving ---- */

void guest_hash_piece(guest *guest, ProtobufCBinaryData piece) {
    int64_t offset = guest->attempt->output.size_bytes[OUTPUT_FILES] - (int64_t)piece.len;
    if (piece.len > 0 && guest->hashed_bytes == offset &&
        hy_hasher_add(&guest->hasher, piece.data, piece.len, NULL)) {
        guest->hashed_bytes += (int64_t)piece.len;
    }
}

/* Something is left to read only if the manager restarted while the archive came. */
static bool find_digest(guest *guest, hydra_digest *digest, hydra_status *status) {
    const attempt *attempt = guest->attempt;
    int64_t size_bytes = attempt->output.size_bytes[OUTPUT_FILES];
    if (size_bytes <= INLINE_OUTPUT_MAX_BYTES) {
        return hydra_status_set(status, HYDRA_DATA_LOSS, "its node sent too little of it");
    }
    while (guest->hashed_bytes < size_bytes) {
        uint8_t data[ARCHIVE_PIECE_BYTES];
        int64_t left_bytes = size_bytes - guest->hashed_bytes;
        ProtobufCBinaryData piece = {
            left_bytes < ARCHIVE_PIECE_BYTES ? (size_t)left_bytes : sizeof data, data};
        if (!store_read_output(attempt->node->manager->store, &attempt->output, OUTPUT_FILES,
                               guest->hashed_bytes, piece, status) ||
            !hy_hasher_add(&guest->hasher, piece.data, piece.len, status)) {
            return false;
        }
        guest->hashed_bytes += (int64_t)piece.len;
    }
    return hy_hasher_finish(&guest->hasher, digest, status);
}

typedef struct keeping {
    task *task;
    saved_guest *save;
    save_callback *done;
} keeping;

/* The write fails only if the manager is stopping, and the node then keeps the attempt. */
static void on_written(const hydra_status *status, int64_t id, void *context) {
    (void)status, (void)id;
    keeping keeping = *(struct keeping *)context;
    free(context);
    save_free(keeping.task->save);
    keeping.task->save = keeping.save;
    keeping.done(keeping.task);
}

bool guest_keep(guest *guest, save_callback *done, hydra_status *status) {
    const attempt *attempt = guest->attempt;
    saved_guest *save = allocate(1, sizeof *save);
    if (!find_digest(guest, &save->digest, status)) {
        free(save);
        return false;
    }
    save->output = task_output_copy(&attempt->output);
    save->output.is_recorded = true;
    save->move_count = guest->move_count + 1;
    save->wall_ms = guest->earlier.wall_ms + attempt->outcome->wall_ms;
    save->cpu_ms = guest->earlier.cpu_ms + attempt->outcome->cpu_ms;
    save->is_emulated = attempt->outcome->acceleration == HYDRA__V1__ACCELERATION__EMULATION;
    virtual_cluster_note_move(attempt->task);
    keeping *kept = allocate(1, sizeof *kept);
    *kept = (keeping){attempt->task, save, done};
    store_add_save(attempt->node->manager->store, save, attempt->task->save, on_written, kept);
    return true;
}
