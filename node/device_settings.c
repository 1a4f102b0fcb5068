/* The settings about devices and memory limits. */
#include "node/device_settings.h"

#include <string.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "node/device_list.h"
#include "node/settings.h"

#define MAX_SHARES 4096
#define SHORTEST_TIMEOUT_SECONDS 0.001
#define LONGEST_TIMEOUT_SECONDS 3600

bool parse_devices(const char *value, void *member, hydra_status *status) {
    if (!device_choice_check(value, status)) {
        return false;
    }
    char **choice = member;
    free(*choice);
    *choice = strcmp(value, "all") ? copy_text(value) : NULL;
    return true;
}

bool parse_gpu_share(const char *value, void *member, hydra_status *status) {
    char *end;
    long number = strtol(value, &end, 10);
    long count = *end == '/' ? strtol(end + 1, &end, 10) : 0;
    if (*end || number < 1 || number > count || count > MAX_SHARES) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "it needs K/N, such as 1/2, with K from 1 to N and N up to %d",
                                MAX_SHARES);
    }
    *(gpu_share *)member = (gpu_share){(int)number, (int)count};
    return true;
}

bool parse_device_timeout(const char *value, void *member, hydra_status *status) {
    char *end;
    double seconds = strtod(value, &end);
    if (*end || !(seconds >= SHORTEST_TIMEOUT_SECONDS && seconds <= LONGEST_TIMEOUT_SECONDS)) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "it needs from %g to %d seconds",
                                SHORTEST_TIMEOUT_SECONDS, LONGEST_TIMEOUT_SECONDS);
    }
    *(int64_t *)member = (int64_t)(seconds * MS_PER_SECOND);
    return true;
}

bool parse_memory_limits(const char *value, void *member, hydra_status *status) {
    *(bool *)member = !strcmp(value, "polling");
    return *(bool *)member || !strcmp(value, "auto") ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "it needs auto or polling");
}
