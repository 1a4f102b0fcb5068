/* The rules for a Process and its Outcome that every program applies. */
#ifndef HYDRA_PROGRAM_PROCESS_H
#define HYDRA_PROGRAM_PROCESS_H

#include <hydra/status.h>

#include "hydra/v1/process.pb-c.h"

/* A process's arguments, environment and directory together. */
#define PROCESS_MAX_BYTES (2 * 1024 * 1024)
#define PROCESS_MAX_TIMEOUT_MS 1000000000000LL

/* The most output in one message. */
#define OUTPUT_CHUNK_BYTES (64 * 1024)

#define ENTRY_MAX_BYTES (1024 * 1024)
#define JOB_MAX_TASKS 10000000
#define BATCH_MAX_ENTRIES 10000
#define ARRAY_MAX_RANGES 10000
#define ARRAY_MAX_INDEX 1000000000000000LL

#define NODE_MAX_CPUS 4096

bool bytes_hold_nul(ProtobufCBinaryData bytes);

/* Accepts NULL, and refuses it. */
bool process_check(const Hydra__V1__Process *process, hydra_status *status);

bool outcome_succeeded(const Hydra__V1__Outcome *outcome);

/* An outcome that has a kind and a reason, which it borrows. */
Hydra__V1__Outcome outcome_with_reason(Hydra__V1__Outcome__Kind kind, const char *reason);

/* Such as "exited with status 3", for free(). */
char *outcome_describe(const Hydra__V1__Outcome *outcome);

#endif
