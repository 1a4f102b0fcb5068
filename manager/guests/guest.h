/*
 * The guest in which an attempt runs. One that moves is saved by its node and kept here, with its
 * output so far. The task's next attempt starts from that, and so does any after a lost node.
 */
#ifndef HYDRA_MANAGER_GUESTS_GUEST_H
#define HYDRA_MANAGER_GUESTS_GUEST_H

#include "manager/archives.h"
#include "manager/attempt.h"
#include "manager/store/saves.h"

typedef struct guest {
    LIST_ENTRY(guest) link;
    attempt *attempt;
    bool is_asked;      /* to be saved, and its node has not refused */
    int64_t refused_ms; /* when its node last did, or 0 */

    /* What it brought from earlier nodes, of which this one knows nothing. */
    int64_t earlier_bytes[OUTPUT_STREAM_COUNT];
    spending earlier;
    int32_t move_count;

    hasher hasher; /* of the archive that its node sends */
    int64_t hashed_bytes;
} guest;

/* ---- saving.c: what a task keeps of its guest ---- */

/* For a task that is brought into memory. Having none is no failure. */
bool save_load(const job *job, int64_t task, saved_guest **save, hydra_status *status);
void save_free(saved_guest *save);

/* For a task that will not carry on from it. Harmless if it has none. */
void save_drop(task *task);

/* As in AttemptKey.saved_id, for an attempt that carries on from the task's latest save. */
uint64_t save_id(const task *task);

/*
 * Starts a new or adopted attempt's output with that of its task's save. On failure the attempt
 * cannot be used, and a save whose files are gone has been dropped.
 */
bool guest_carry_on(guest *guest, hydra_status *status);

/* For a piece that has just been added to the attempt's output. */
void guest_hash_piece(guest *guest, ProtobufCBinaryData piece);

/* Writes down an attempt that is SAVED. If it returns false, `done` never runs. */
typedef void save_callback(task *task);
bool guest_keep(guest *guest, save_callback *done, hydra_status *status);

/* Adds what it used on earlier nodes to the outcome that is to be recorded. */
void guest_complete_outcome(const guest *guest, Hydra__V1__Outcome *outcome);

/* The task that carries on from this archive on the node, or NULL. */
const task *saves_find(const node *node, const Hydra__V1__ArchiveName *name);
bool save_open(const task *task, open_archive *archive, hydra_status *status);

/* ---- moving.c: the guests that run, and when each must leave its node ---- */

guest *guest_create(attempt *attempt);

/* Accepts NULL. */
void guest_destroy(guest *guest);

#endif
