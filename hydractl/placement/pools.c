/* hydractl pool add, set, pause, resume and remove. */
#include <wordexp.h>

#include "cluster/program/clock.h"
#include "hydractl/amounts.h"
#include "hydractl/duration.h"
#include "hydractl/flag_words.h"
#include "hydractl/manager.h"
#include "hydractl/placement/pool_view.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

/* Longer than the manager gives a command. */
#define TRIAL_TIMEOUT_MS (90 * MS_PER_SECOND)

#define REMOVAL_PATIENCE_MS (20 * MS_PER_SECOND)
#define REMOVAL_POLL_MS 100

// clang-format off
#define LIMIT_FLAGS                                                                                \
    {"max", 0, "N", "the most allocations, queued or running (10)"},                               \
    {"max-queued", 0, "N", "the most that wait in the queue (4)"},                                 \
    {"idle", 0, "TIME", "how long a node stays with nothing to run (1m)"}
// clang-format on

static bool flag_count(const invocation *invocation, const char *name, int32_t *count) {
    return flag_int32(invocation, name, 1, INT32_MAX, count);
}

/* As show_reply(), but settings that the manager finds invalid are wrong usage. */
static exit_status show_answer(const invocation *invocation, void *reply,
                               const hydra_status *status, void (*print)(const void *)) {
    return !reply && status->code == HYDRA_INVALID_ARGUMENT
               ? report_usage(invocation, "%s", status->message)
               : show_reply(invocation, &hydra_v1_pools_proto, reply, status, print);
}

/* ---- pool add ---- */

static bool read_numbers(const invocation *invocation, Hydra__V1__PoolSettings *settings) {
    return flag_count(invocation, "cpus", &settings->cpus) &&
           flag_count(invocation, "gpus", &settings->gpus) &&
           flag_size(invocation, "mem", &settings->memory_bytes) &&
           flag_duration_with_unit(invocation, "time-limit", &settings->time_limit_ms) &&
           flag_count(invocation, "max", &settings->most_allocations) &&
           flag_count(invocation, "max-queued", &settings->most_queued) &&
           flag_duration(invocation, "idle", &settings->idle_ms) &&
           flag_duration(invocation, "poll", &settings->poll_interval_ms);
}

static void warn_of_loopback(const Hydra__V1__PoolTrial *trial) {
    if (trial->is_manager_local) {
        report_note("warning: the manager listens only on loopback, so no node on another machine "
                    "can join; start hydra-manager with a --listen address that they can reach");
    }
}

static void print_trial(const void *message) {
    const Hydra__V1__PoolTrial *trial = message;
    puts("# The command, which a shell runs behind any prefix:");
    print_lines(trial->command);
    puts("\n# Its standard input:");
    print_lines(trial->script);
    fflush(stdout);
    if (trial->verdict == HYDRA__V1__POOL_TRIAL__VERDICT__ACCEPTED) {
        report_note("it would be accepted%s%s", trial->message[0] ? ": " : "", trial->message);
    } else if (trial->verdict == HYDRA__V1__POOL_TRIAL__VERDICT__REFUSED) {
        report_note("it would fail: %s", trial->message);
    } else {
        report_note("the batch system answers, but cannot say whether it would accept the job");
    }
    report_note("not checked: that its machines have the --node-program, and can reach the "
                "manager's address");
    warn_of_loopback(trial);
}

static exit_status try_pool(const invocation *invocation, hydra_channel *channel,
                            const Hydra__V1__PoolSettings *settings) {
    hydra_status status;
    hydra_call_options options = {.timeout_ms = TRIAL_TIMEOUT_MS};
    Hydra__V1__PoolTrial *trial = hydra_v1_pools_try_pool(channel, settings, &options, &status);
    bool is_refused = trial && trial->verdict == HYDRA__V1__POOL_TRIAL__VERDICT__REFUSED;
    exit_status shown = show_answer(invocation, trial, &status, print_trial);
    return is_refused ? EXIT_FAILED : shown;
}

static void print_addition(const void *message) {
    const Hydra__V1__Pool *pool = message;
    report_note("added pool %s, which borrows nodes when tasks wait", pool->settings->name);
}

/* The pool stays whatever this finds, since its site may only be down for now. */
static void check_added_pool(hydra_channel *channel, const Hydra__V1__PoolSettings *settings) {
    hydra_status status;
    hydra_call_options options = {.timeout_ms = TRIAL_TIMEOUT_MS};
    Hydra__V1__PoolTrial *trial = hydra_v1_pools_try_pool(channel, settings, &options, &status);
    if (!trial) {
        report_note("warning: the pool could not be checked: %s", status.message);
        return;
    }
    if (trial->verdict == HYDRA__V1__POOL_TRIAL__VERDICT__REFUSED) {
        report_note("warning: a submission would fail now: %s", trial->message);
    }
    warn_of_loopback(trial);
    hydra_message_free(trial);
}

static exit_status send_pool(const invocation *invocation, hydra_channel *channel,
                             const Hydra__V1__PoolSettings *settings) {
    if (flag_given(invocation, "dry-run")) {
        return try_pool(invocation, channel, settings);
    }
    hydra_status status;
    Hydra__V1__Pool *added = hydra_v1_pools_add_pool(channel, settings, &prompt_call, &status);
    exit_status result = show_answer(invocation, added, &status, print_addition);
    if (result == EXIT_OK) {
        check_added_pool(channel, settings);
    }
    return result;
}

static exit_status add_pool(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__PoolSettings settings = HYDRA__V1__POOL_SETTINGS__INIT;
    wordexp_t prefix;
    if (!read_numbers(invocation, &settings)) {
        return EXIT_USAGE;
    }
    if (wordexp(flag_or_empty(invocation, "prefix"), &prefix, WRDE_NOCMD) != 0) {
        return report_usage(invocation, "--prefix is a command's words, with matching quotes and "
                                        "none of | & ; < > ( ) outside them");
    }
    words labels = flag_words(invocation, "label");
    words classes = flag_words(invocation, "class");
    settings.system = invocation->arguments[0];
    settings.arguments = invocation->arguments + 1;
    settings.n_arguments = (size_t)invocation->argument_count - 1;
    settings.name = flag_or_empty(invocation, "name");
    settings.prefix = prefix.we_wordv;
    settings.n_prefix = prefix.we_wordc;
    settings.node_program = flag_or_empty(invocation, "node-program");
    settings.manager_address = flag_or_empty(invocation, "manager-address");
    settings.scratch_directory = flag_or_empty(invocation, "scratch");
    settings.labels = labels.items;
    settings.n_labels = labels.count;
    settings.classes = classes.items;
    settings.n_classes = classes.count;
    exit_status result = send_pool(invocation, channel, &settings);
    words_free(&labels);
    words_free(&classes);
    wordfree(&prefix);
    return result;
}

const command pool_add_command = {
    .name = "pool add",
    .summary = "Borrow nodes from a batch system whenever tasks wait",
    .usage = "slurm|sge|condor|pbs [FLAGS] [-- EXTRA-SUBMIT-ARGS]",
    .description =
        "The manager submits hydra-node as batch jobs, and each leaves when it is idle.\n"
        "The amounts are for each allocation, which is on one machine.",
    .example = "hydractl pool add slurm -- -p short\n"
               "hydractl pool add slurm --prefix 'ssh login' --cpus 32 --time-limit 4h --dry-run",
    .flags =
        (const flag[]){
            {"name", 0, "NAME", "what to call it (the system's name)"},
            {"cpus", 0, "N", "the CPUs to ask for (the system's default)"},
            {"mem", 0, "SIZE", "the memory to ask for, as in 64G"},
            {"gpus", 0, "N", "the GPUs to ask for"},
            {"time-limit", 0, "TIME", "the time to ask for, with its unit (1h)"},
            LIMIT_FLAGS,
            {"label", 0, "WORD", "a label for its nodes; it can repeat"},
            {"class", 0, "NAME", "serve only jobs of this class; it can repeat"},
            {"prefix", 0, "WORDS", "run the system's commands behind these, as in 'ssh login'"},
            {"node-program", 0, "PATH", "where hydra-node is there (as beside the manager)"},
            {"manager-address", 0, "ADDR", "the manager's HOST:PORT as seen from there"},
            {"scratch", 0, "DIR", "where a node keeps its files there ($TMPDIR)"},
            {"poll", 0, "TIME", "how often to ask about the queue (30s)"},
            {"dry-run", 0, NULL, "show and check what would be submitted, and add nothing"},
            JSON_FLAG,
            {0}},
    .flag_hint = "the batch system's own arguments go after \"--\"",
    .min_arguments = 1,
    .max_arguments = ANY_NUMBER,
    .run_with_manager = add_pool,
};

/* ---- pool set, pause and resume ---- */

static void print_changed(const void *message) {
    Hydra__V1__Pool *pool = (Hydra__V1__Pool *)message;
    print_pools(&pool, 1);
}

static exit_status change_pool(const invocation *invocation, hydra_channel *channel,
                               Hydra__V1__ChangePoolRequest *request) {
    request->name = invocation->arguments[0];
    hydra_status status;
    Hydra__V1__Pool *changed = hydra_v1_pools_change_pool(channel, request, &prompt_call, &status);
    return show_answer(invocation, changed, &status, print_changed);
}

static exit_status set_limits(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__ChangePoolRequest request = HYDRA__V1__CHANGE_POOL_REQUEST__INIT;
    if (flag_given(invocation, "max")) {
        hydra__v1__change_pool_request__set_most_allocations(&request, 0);
    }
    if (flag_given(invocation, "max-queued")) {
        hydra__v1__change_pool_request__set_most_queued(&request, 0);
    }
    if (flag_given(invocation, "idle")) {
        hydra__v1__change_pool_request__set_idle_ms(&request, 0);
    }
    if (hydra__v1__change_pool_request__get_packed_size(&request) == 0) {
        return report_usage(invocation, "say what to change");
    }
    bool ok = flag_count(invocation, "max", &request.most_allocations) &&
              flag_count(invocation, "max-queued", &request.most_queued) &&
              flag_duration(invocation, "idle", &request.idle_ms);
    return ok ? change_pool(invocation, channel, &request) : EXIT_USAGE;
}

const command pool_set_command = {
    .name = "pool set",
    .summary = "Change a pool's limits",
    .usage = "NAME [--max N] [--max-queued N] [--idle TIME] [--json]",
    .example = "hydractl pool set slurm --max 50 --idle 5m",
    .flags = (const flag[]){LIMIT_FLAGS, JSON_FLAG, {0}},
    .flag_hint = "to change anything but these limits, remove the pool and add it again",
    .min_arguments = 1,
    .max_arguments = 1,
    .run_with_manager = set_limits,
};

extern const command pool_pause_command;

static exit_status pause_or_resume(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__ChangePoolRequest request = HYDRA__V1__CHANGE_POOL_REQUEST__INIT;
    hydra__v1__change_pool_request__set_paused(&request,
                                               invocation->command == &pool_pause_command);
    return change_pool(invocation, channel, &request);
}

const command pool_pause_command = {
    .name = "pool pause",
    .summary = "Have a pool request no more allocations",
    .usage = "NAME [--json]",
    .example = "hydractl pool pause slurm",
    .flags = (const flag[]){JSON_FLAG, {0}},
    .min_arguments = 1,
    .max_arguments = 1,
    .run_with_manager = pause_or_resume,
};

const command pool_resume_command = {
    .name = "pool resume",
    .summary = "Let a pool request allocations again, now",
    .usage = "NAME [--json]",
    .description = "It also ends a back-off, and forgets what the pool's last node was like.",
    .example = "hydractl pool resume slurm",
    .flags = (const flag[]){JSON_FLAG, {0}},
    .min_arguments = 1,
    .max_arguments = 1,
    .run_with_manager = pause_or_resume,
};

/* ---- pool remove ---- */

static exit_status wait_until_gone(hydra_channel *channel, const char *name) {
    int64_t deadline_ms = monotonic_ms() + REMOVAL_PATIENCE_MS;
    hydra_status status;
    Hydra__V1__Pool *pool;
    while ((pool = fetch_pool(channel, name, &status)) && monotonic_ms() < deadline_ms) {
        hydra_message_free(pool);
        sleep_ms(REMOVAL_POLL_MS);
    }
    if (!pool) {
        return status.code == HYDRA_NOT_FOUND ? EXIT_OK : report_manager_failure(&status);
    }
    report_note("pool %s is still cancelling its allocations, and will keep trying%s%s; --force "
                "forgets it now",
                name, pool->message[0] ? ": " : "", pool->message);
    hydra_message_free(pool);
    return EXIT_FAILED;
}

static void print_removal(const void *message) {
    const Hydra__V1__Pool *pool = message;
    report_note("removed pool %s", pool->settings->name);
}

static exit_status remove_pool(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__RemovePoolRequest request = HYDRA__V1__REMOVE_POOL_REQUEST__INIT;
    request.name = invocation->arguments[0];
    request.force = flag_given(invocation, "force");
    hydra_status status;
    Hydra__V1__Pool *removed = hydra_v1_pools_remove_pool(channel, &request, &prompt_call, &status);
    if (removed && wait_until_gone(channel, request.name) != EXIT_OK) {
        hydra_message_free(removed);
        return EXIT_FAILED;
    }
    return show_reply(invocation, &hydra_v1_pools_proto, removed, &status, print_removal);
}

const command pool_remove_command = {
    .name = "pool remove",
    .summary = "Cancel a pool's allocations, queue their tasks again, and remove it",
    .usage = "NAME [--force] [--json]",
    .example = "hydractl pool remove slurm",
    .flags = (const flag[]){{"force", 0, NULL, "cancel nothing; its batch jobs end as they start"},
                            JSON_FLAG,
                            {0}},
    .min_arguments = 1,
    .max_arguments = 1,
    .run_with_manager = remove_pool,
};
