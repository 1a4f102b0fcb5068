/* Points in time, as people write them. Each counts in milliseconds from 1970. */
#ifndef HYDRACTL_MOMENT_H
#define HYDRACTL_MOMENT_H

#include "hydractl/command.h"

/*
 * Reads "now", "+2h", "-7d", ISO 8601 such as "2027-01-31T09:00Z", or local time: "2027-01-31",
 * "2027-01-31 09:00", or "09:00" for the next such time. A local time that a change of the clocks
 * skips or repeats is refused.
 */
bool moment_parse(const char *text, int64_t now_ms, int64_t *time_ms, hydra_status *status);

/* As flag_integer(), for such a time. */
bool flag_moment(const invocation *invocation, const char *name, int64_t now_ms, int64_t *time_ms);

/* The same for looking back, where "09:00" is today's. */
bool flag_past_moment(const invocation *invocation, const char *name, int64_t now_ms,
                      int64_t *time_ms);

#endif
