/* What a node is told about a task: the job's spec, filled in with the task's entry. */
#ifndef HYDRA_MANAGER_ASSIGNMENT_H
#define HYDRA_MANAGER_ASSIGNMENT_H

#include "cluster/program/placeholders.h"
#include "hydra/v1/attempt.pb-c.h"
#include "manager/task.h"

/* `message` points into the rest, into the job and into the entry. */
typedef struct assignment {
    Hydra__V1__Assignment message;
    Hydra__V1__Process process;
    Hydra__V1__Supplies supplies;
    Hydra__V1__Guest guest;
    Hydra__V1__ArchiveName image;
    Hydra__V1__ArchiveName saved;
    Hydra__V1__GuestNode node;
    Hydra__V1__Gang gang;
    word_list arguments;
    word_list environment;
    word_list outputs;
} assignment;

/* It fails for a task that cannot be run. Free the assignment either way. */
bool assignment_make(assignment *made, const task *task, const node *node,
                     const Hydra__V1__AttemptKey *key, const task_entry *entry,
                     hydra_status *status);
void assignment_free(assignment *made);

#endif
