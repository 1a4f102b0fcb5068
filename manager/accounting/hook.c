/* Telling the site's hook of the completions in the store, a few at a time. */
#include "manager/accounting/hook.h"

#include <inttypes.h>

#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "manager/accounting/site.h"

#define MOST_RUNNING 4

/* The pause grows by this factor with each failure, so the last try is after about six hours. */
#define FIRST_PAUSE_MS 1000
#define PAUSE_FACTOR 4
#define MOST_TRIES 9

/* One completion, from the program's start until the store knows how that went. */
typedef struct telling {
    completion_hook *hook;
    completion completion; /* its id is 0 while this is free */
    site_program *program;
} telling;

struct completion_hook {
    manager *manager;
    char *file;
    struct event *timer;
    telling tellings[MOST_RUNNING];
};

static void on_noted(const hydra_status *status, int64_t id, void *context) {
    (void)status, (void)id;
    telling *telling = context;
    hydra_message_free(telling->completion.job);
    telling->completion = (completion){0};
    hook_check_soon(telling->hook->manager);
}

static void on_told(const hydra_status *verdict, void *context) {
    telling *telling = context;
    const completion *completion = &telling->completion;
    store *store = telling->hook->manager->store;
    bool tries_again = verdict->code != HYDRA_OK && completion->failures + 1 < MOST_TRIES;
    telling->program = NULL;
    if (verdict->code != HYDRA_OK) {
        log_warning("%s failed for job %" PRId64 ", and will %sbe tried again: %s",
                    telling->hook->file, completion->job->id, tries_again ? "" : "not ",
                    verdict->message);
    }
    if (!tries_again) {
        store_remove_completion(store, completion->id, on_noted, telling);
        return;
    }
    int64_t pause_ms = FIRST_PAUSE_MS;
    for (int i = 0; i < completion->failures; i++) {
        pause_ms *= PAUSE_FACTOR;
    }
    store_postpone_completion(store, completion->id, wall_clock_ms() + pause_ms, on_noted, telling);
}

static void tell(telling *telling) {
    completion_hook *hook = telling->hook;
    const Hydra__V1__Job *job = telling->completion.job;
    const ProtobufCEnumValue *state =
        protobuf_c_enum_descriptor_get_value(&hydra__v1__job__state__descriptor, (int)job->state);
    char *variables[] = {format_text("HYDRA_JOB_ID=%" PRId64, job->id),
                         format_text("HYDRA_JOB_STATE=%s", state ? state->name : ""),
                         format_text("HYDRA_USER=%s", job->user),
                         format_text("HYDRA_PROJECT=%s", job->project), NULL};
    site_order order = {.file = hook->file,
                        .variables = (const char *const *)variables,
                        .done = on_told,
                        .context = telling};
    hydra_status status;
    telling->program = site_run(hook->manager, order, &job->base, &status);
    for (char **each = variables; *each; each++) {
        free(*each);
    }
    if (!telling->program) {
        on_told(&status, telling);
    }
}

/* With an id of 0, one that is free. */
static telling *find_telling(completion_hook *hook, int64_t id) {
    for (size_t i = 0; i < MOST_RUNNING; i++) {
        if (hook->tellings[i].completion.id == id) {
            return &hook->tellings[i];
        }
    }
    return NULL;
}

static void check(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    completion_hook *hook = context;
    manager *manager = hook->manager;
    telling *idle;
    completion next;
    for (int64_t place = 0; !manager->stopping && (idle = find_telling(hook, 0)) &&
                            store_get_completion(manager->store, place, &next, NULL);
         place++) {
        int64_t wait_ms = next.due_ms - wall_clock_ms();
        if (wait_ms <= 0 && !find_telling(hook, next.id)) {
            idle->completion = next;
            tell(idle);
            continue;
        }
        hydra_message_free(next.job);
        if (wait_ms > 0) {
            timer_start(hook->timer, wait_ms);
            return;
        }
    }
}

void hook_start(manager *manager) {
    completion_hook *hook = manager->hook = allocate(1, sizeof *hook);
    hook->manager = manager;
    hook->file = site_path(manager, STORE_HOOK_FILE);
    hook->timer = must(evtimer_new(manager->loop.base, check, hook));
    for (size_t i = 0; i < MOST_RUNNING; i++) {
        hook->tellings[i].hook = hook;
    }
    hook_check_soon(manager);
}

void hook_destroy(completion_hook *hook) {
    if (!hook) {
        return;
    }
    for (size_t i = 0; i < MOST_RUNNING; i++) {
        site_program_abandon(hook->tellings[i].program);
        hydra_message_free(hook->tellings[i].completion.job);
    }
    event_destroy(hook->timer);
    free(hook->file);
    free(hook);
}

void hook_check_soon(manager *manager) {
    timer_start(manager->hook->timer, 0);
}
