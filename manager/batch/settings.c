/* A pool's settings: their defaults and their limits. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/size.h"
#include "cluster/program/text.h"
#include "manager/batch/private.h"
#include "manager/placing/rules.h"

#define MS_PER_MINUTE (60LL * MS_PER_SECOND)
#define MS_PER_HOUR (60 * MS_PER_MINUTE)

#define DEFAULT_TIME_LIMIT_MS MS_PER_HOUR
#define DEFAULT_MOST_ALLOCATIONS 10
#define DEFAULT_MOST_QUEUED 4
#define DEFAULT_IDLE_MS MS_PER_MINUTE
#define DEFAULT_POLL_INTERVAL_MS (30 * MS_PER_SECOND)

#define SHORTEST_TIME_LIMIT_MS (10 * MS_PER_SECOND)
#define LONGEST_TIME_LIMIT_MS (365 * MS_PER_DAY)
#define SHORTEST_POLL_INTERVAL_MS 100
#define MOST_ALLOCATIONS 1000
#define LONGEST_NAME_BYTES 32
#define LONGEST_WORD_BYTES 1024
#define MOST_PREFIX_WORDS 32
#define MOST_ARGUMENTS 64
#define MOST_CLASSES 100

#define IDLE_TIMES_OF_PATIENCE 5
#define LEAST_PATIENCE_MS (30 * MS_PER_SECOND)

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

bool pool_settings_check_numbers(const Hydra__V1__PoolSettings *settings, hydra_status *status) {
    const struct {
        const char *name;
        int64_t value;
        int64_t least;
        int64_t most;
        const char *range;
    } numbers[] = {
        {"CPUs", settings->cpus, 0, NODE_MAX_CPUS, "up to 4,096"},
        {"GPUs", settings->gpus, 0, REPORT_MAX_DEVICES, "up to 64"},
        {"memory", settings->memory_bytes, 0, SIZE_MAX_BYTES, "up to 1024T"},
        {"time limit", settings->time_limit_ms, SHORTEST_TIME_LIMIT_MS, LONGEST_TIME_LIMIT_MS,
         "from 10s to 365d"},
        {"limit on allocations", settings->most_allocations, 1, MOST_ALLOCATIONS,
         "from 1 to 1,000"},
        {"limit on queued allocations", settings->most_queued, 1, MOST_ALLOCATIONS,
         "from 1 to 1,000"},
        {"idle time", settings->idle_ms, MS_PER_SECOND, MS_PER_DAY, "from 1s to 1d"},
        {"poll interval", settings->poll_interval_ms, SHORTEST_POLL_INTERVAL_MS, MS_PER_HOUR,
         "from 100ms to 1h"},
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (numbers[i].value < numbers[i].least || numbers[i].value > numbers[i].most) {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "a pool's %s must be %s",
                                    numbers[i].name, numbers[i].range);
        }
    }
    return true;
}

static bool check_words(const char *name, char *const *words, size_t count, size_t most,
                        hydra_status *status) {
    if (count > most) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "a pool's %s may have at most %zu words", name, most);
    }
    for (size_t i = 0; i < count; i++) {
        char safe[2 * LONGEST_WORD_BYTES];
        if (strlen(words[i]) > LONGEST_WORD_BYTES ||
            strcmp(words[i], escape_text(words[i], safe, sizeof safe)) != 0) {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                    "a word in a pool's %s may have up to %d bytes, and no control "
                                    "characters",
                                    name, LONGEST_WORD_BYTES);
        }
    }
    return true;
}

static bool check_names(const Hydra__V1__PoolSettings *settings, hydra_status *status) {
    if (!batch_driver_find(settings->system)) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "\"%.40s\" is not a batch system: choose slurm, sge, condor or pbs",
                                settings->system);
    }
    const char *name = settings->name;
    return (isalpha((unsigned char)name[0]) && strlen(name) <= LONGEST_NAME_BYTES &&
            !name[strspn(name, LETTERS_AND_DIGITS "_-")]) ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "a pool's name has 1 to %d letters, digits, '_' and '-', and starts "
                            "with a letter",
                            LONGEST_NAME_BYTES);
}

static bool check_address(const char *address, hydra_status *status) {
    return !address[0] ||
           (strchr(address, ':') && strlen(address) < TOKEN_ADDRESSES_SIZE &&
            !address[strspn(address, LETTERS_AND_DIGITS ".:,_-[]%")]) ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "the manager's address needs a host and a port, as in HOST:PORT");
}

static bool check_labels(const Hydra__V1__PoolSettings *settings, hydra_status *status) {
    bool ok =
        check_words("labels", settings->labels, settings->n_labels, REPORT_MAX_LABELS - 1, status);
    for (size_t i = 0; ok && i < settings->n_labels; i++) {
        ok = report_check_label(settings->labels[i], status);
    }
    return ok;
}

static bool check_classes(const manager *manager, const Hydra__V1__PoolSettings *settings,
                          hydra_status *status) {
    bool ok = check_words("classes", settings->classes, settings->n_classes, MOST_CLASSES, status);
    for (size_t i = 0; ok && i < settings->n_classes; i++) {
        ok = find_class(manager->rules->message, settings->classes[i]) != NO_CLASS ||
             hydra_status_set(status, HYDRA_NOT_FOUND,
                              "there is no class %.80s: see \"hydractl class list\"",
                              settings->classes[i]);
    }
    return ok;
}

static bool check(const manager *manager, const Hydra__V1__PoolSettings *given,
                  hydra_status *status) {
    return check_names(given, status) && pool_settings_check_numbers(given, status) &&
           check_words("prefix", given->prefix, given->n_prefix, MOST_PREFIX_WORDS, status) &&
           check_words("arguments", given->arguments, given->n_arguments, MOST_ARGUMENTS, status) &&
           check_words("node program", &given->node_program, 1, 1, status) &&
           check_words("scratch directory", &given->scratch_directory, 1, 1, status) &&
           check_address(given->manager_address, status) && check_labels(given, status) &&
           check_classes(manager, given, status);
}

Hydra__V1__PoolSettings *pool_settings_complete(const manager *manager,
                                                const Hydra__V1__PoolSettings *given,
                                                hydra_status *status) {
    path usual_program = hy_program_path("hydra-node");
    Hydra__V1__PoolSettings whole = *given;
    whole.name = given->name[0] ? given->name : given->system;
    whole.node_program = given->node_program[0] ? given->node_program : usual_program.text;
    whole.time_limit_ms = given->time_limit_ms ? given->time_limit_ms : DEFAULT_TIME_LIMIT_MS;
    whole.most_allocations =
        given->most_allocations ? given->most_allocations : DEFAULT_MOST_ALLOCATIONS;
    whole.most_queued = given->most_queued ? given->most_queued : DEFAULT_MOST_QUEUED;
    whole.idle_ms = given->idle_ms ? given->idle_ms : DEFAULT_IDLE_MS;
    whole.poll_interval_ms =
        given->poll_interval_ms ? given->poll_interval_ms : DEFAULT_POLL_INTERVAL_MS;
    return check(manager, &whole, status) ? copy_message(&whole.base) : NULL;
}

int64_t pool_patience_ms(const Hydra__V1__PoolSettings *settings) {
    int64_t patience_ms = IDLE_TIMES_OF_PATIENCE * settings->idle_ms;
    return patience_ms > LEAST_PATIENCE_MS ? patience_ms : LEAST_PATIENCE_MS;
}
