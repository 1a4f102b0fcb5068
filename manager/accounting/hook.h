/* The site's hook: a program that is told, at least once, of each job that ends. */
#ifndef HYDRA_MANAGER_ACCOUNTING_HOOK_H
#define HYDRA_MANAGER_ACCOUNTING_HOOK_H

#include "manager/manager.h"

typedef struct completion_hook completion_hook;

void hook_start(manager *manager);

/* What it is being told of stays in the store, for the next start. Accepts NULL. */
void hook_destroy(completion_hook *hook);

/* For when a job may have ended. */
void hook_check_soon(manager *manager);

#endif
