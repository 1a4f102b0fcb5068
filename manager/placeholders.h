/* Turning a job's command and one entry into a task's arguments. */
#ifndef HYDRA_MANAGER_PLACEHOLDERS_H
#define HYDRA_MANAGER_PLACEHOLDERS_H

#include <hydra/status.h>

#include "hydra/v1/computation.pb-c.h"

/* A list of `bytes` that owns its items. Each is followed by a NUL. A zeroed list is empty. */
typedef struct word_list {
    ProtobufCBinaryData *words;
    size_t count;
} word_list;

/* Takes `text`, which is from malloc(). */
void word_list_take(word_list *list, char *text);
void word_list_free(word_list *list);

/* Adds the task's arguments to `list`, as JobSpec describes. It fails if they grow too large. */
bool placeholders_expand(const Hydra__V1__JobSpec *spec, const char *entry, int64_t task,
                         word_list *list, hydra_status *status);

/* Fails for a command that no entry could complete safely. */
bool placeholders_check(const Hydra__V1__JobSpec *spec, hydra_status *status);

#endif
