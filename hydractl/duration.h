/* Lengths of time, as people write and read them. */
#ifndef HYDRACTL_DURATION_H
#define HYDRACTL_DURATION_H

#include "hydractl/command.h"

#define DURATION_MAX_MS 1000000000000LL

/* Reads "90" (seconds), "1.5h", "1h30m" or "01:30:00". The units are ms, s, m, h, d and w. */
bool duration_parse(const char *text, int64_t *result_ms);

/* As flag_seconds(), for such a duration, which must be above zero. */
bool flag_duration(const invocation *invocation, const char *name, int64_t *result_ms);

/* The same where a bare number is unlikely to mean seconds, as for a reservation or for Slurm. */
bool flag_duration_with_unit(const invocation *invocation, const char *name, int64_t *result_ms);

typedef struct duration_text {
    char text[sizeof "106751991167d23h59m59s999ms"];
} duration_text;

/* Each gives text that duration_parse() takes: all of it, or its two largest units. */
duration_text duration_exactly(int64_t duration_ms);
duration_text duration_roughly(int64_t duration_ms);

#endif
