/* Where a gang's nodes wait for each other, and exchange what their ranks have published. */
#ifndef HYDRA_MANAGER_GANGS_FENCES_H
#define HYDRA_MANAGER_GANGS_FENCES_H

#include "manager/manager.h"

typedef struct fences fences;

/* Answers the calls that need wait no longer, as when a rank has ended. Accepts NULL. */
void fences_review(fences *fences);

/* Fails the calls that wait. Accepts NULL. */
void fences_destroy(fences *fences);

/* For a manager that is stopping. */
void fences_end_all(manager *manager, const hydra_status *reason);

#endif
