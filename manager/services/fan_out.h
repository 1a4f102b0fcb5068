/* Making one call to each of many nodes, and merging their streams into a caller's. */
#ifndef HYDRA_MANAGER_FAN_OUT_H
#define HYDRA_MANAGER_FAN_OUT_H

#include "hydra/v1/management.pb-c.h"
#include "manager/manager.h"

typedef struct fan_out fan_out;

typedef hydra_send_result event_sender(hydra_call *call, const Hydra__V1__ExecEvent *event);

/* Takes the names. Destroy it in the call's `done`. Destroying accepts NULL. */
fan_out *fan_out_create(manager *manager, hydra_call *call, event_sender *send,
                        hydra_nodeset *names);
void fan_out_destroy(fan_out *fan_out);

/* Call one of these once, with the caller's call paused if it has more requests. It then finishes
 * the call when every name has had its last event. */
void fan_out_run(fan_out *fan_out, const Hydra__V1__RunRequest *request);
void fan_out_tend(fan_out *fan_out, const Hydra__V1__DetachedOrder *order);

/*
 * For fan_out_run(). The caller's call is paused until every node has taken the request or input.
 * The end may come at any time.
 */
void fan_out_add_input(fan_out *fan_out, const Hydra__V1__Input *input);
void fan_out_end_input(fan_out *fan_out);

/* For the call's `writable` and `cancelled`. */
void fan_out_advance(fan_out *fan_out);
void fan_out_cancel(fan_out *fan_out);

#endif
