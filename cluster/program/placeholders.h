/* Filling in a job's command, input paths and output globs with one task's values. */
#ifndef HYDRA_PROGRAM_PLACEHOLDERS_H
#define HYDRA_PROGRAM_PLACEHOLDERS_H

#include <hydra/status.h>

#include "hydra/v1/computation.pb-c.h"

#define TABLE_MAX_COLUMNS 1000

/* A list of `bytes` that owns its items. Each is followed by a NUL. A zeroed list is empty. */
typedef struct word_list {
    ProtobufCBinaryData *words;
    size_t count;
} word_list;

/* Takes `text`, which is from malloc(). */
void word_list_take(word_list *list, char *text);
void word_list_free(word_list *list);

/* What the placeholders stand for in one task. */
typedef struct task_values {
    const char *entry;
    int64_t number;
    const ProtobufCBinaryData *columns;
    size_t column_count;
} task_values;

/* Adds the task's arguments to `list`, as JobSpec describes. It fails if they grow too large. */
bool placeholders_expand(const Hydra__V1__JobSpec *spec, const task_values *values, word_list *list,
                         hydra_status *status);

/* Each adds one word to `list`. In a glob, a value matches only itself. */
bool placeholders_expand_path(const Hydra__V1__JobSpec *spec, const task_values *values,
                              ProtobufCBinaryData path, word_list *list, hydra_status *status);
bool placeholders_expand_glob(const Hydra__V1__JobSpec *spec, const task_values *values,
                              ProtobufCBinaryData glob, word_list *list, hydra_status *status);

/* Whether `text` starts with one of the job's placeholders, and whether it has one anywhere. */
bool placeholder_starts(const Hydra__V1__JobSpec *spec, const char *text);
bool placeholders_appear_in(const Hydra__V1__JobSpec *spec, const char *text);

/* Fails for a command that no entry of `column_count` columns could complete safely. */
bool placeholders_check(const Hydra__V1__JobSpec *spec, size_t column_count, hydra_status *status);

#endif
