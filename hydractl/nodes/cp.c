/* hydractl cp: copies files and trees to or from a set of nodes, several at a time. */
#include <hydra/nodeset.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "cluster/program/copy.h"
#include "cluster/program/memory.h"
#include "hydractl/manager.h"
#include "hydractl/nodes/node_copy.h"
#include "hydractl/report.h"
#include "hydractl/signals.h"

#define PARALLEL_NODES 16

typedef struct node_part {
    bool goes_inside; /* the destination is a directory, in which the sources keep their names */
    hydra_status *failure;
} node_part;

typedef struct copy_plan copy_plan;
typedef bool node_step(const copy_plan *plan, const node_route *route, node_part *part,
                       hydra_status *status);

struct copy_plan {
    bool goes_to_nodes;
    const char *const *sources;
    int source_count;
    const char *destination;
    hydra_nodeset *nodes;

    hydra_channel *manager;
    hydra_canceller *canceller;
    atomic_int signal; /* the one that interrupted it, or 0 */
    node_part *parts;
    node_step *step;
    atomic_size_t next_node;
};

/* ---- For each node ---- */

static bool must_be_directory(const copy_plan *plan) {
    size_t length = strlen(plan->destination);
    return plan->source_count > 1 || plan->destination[length - 1] == '/';
}

/* For free(). A source such as "tree/." gives its contents, which always go inside. */
static char *choose_target(const char *destination, const char *source, bool goes_inside) {
    char *name = last_component(source);
    const char *slash = destination[strlen(destination) - 1] == '/' ? "" : "/";
    char *target = goes_inside || !strcmp(name, ".")
                       ? format_text("%s%s%s", destination, slash, name)
                       : copy_text(destination);
    free(name);
    return target;
}

static bool inspect(const copy_plan *plan, const node_route *route, node_part *part,
                    hydra_status *status) {
    part->goes_inside = must_be_directory(plan);
    return part->goes_inside ||
           node_has_directory(route, plan->destination, &part->goes_inside, status);
}

static bool push(const copy_plan *plan, const node_route *route, node_part *part,
                 hydra_status *status) {
    bool ok = true;
    for (int i = 0; ok && i < plan->source_count; i++) {
        char *target = choose_target(plan->destination, plan->sources[i], part->goes_inside);
        ok = copy_to_node(route, plan->sources[i], target, status);
        free(target);
    }
    return ok;
}

static bool pull(const copy_plan *plan, const node_route *route, node_part *part,
                 hydra_status *status) {
    (void)part;
    char *directory = hydra_nodeset_count(plan->nodes) > 1
                          ? choose_target(plan->destination, route->node, true)
                          : NULL;
    char *target = directory
                       ? choose_target(directory, plan->sources[0], true)
                       : choose_target(plan->destination, plan->sources[0],
                                       must_be_directory(plan) || is_directory(plan->destination));
    bool ok = copy_from_node(route, plan->sources[0], target, status);
    free(target);
    free(directory);
    return ok;
}

/* ---- For all nodes ---- */

static void *take_nodes(void *context) {
    copy_plan *plan = context;
    for (size_t i; (i = plan->next_node++) < hydra_nodeset_count(plan->nodes) && !plan->signal;) {
        node_part *part = &plan->parts[i];
        node_route route = {plan->manager, plan->canceller, hydra_nodeset_name(plan->nodes, i)};
        hydra_status status;
        if (!part->failure && !plan->step(plan, &route, part, &status)) {
            part->failure = allocate(1, sizeof status);
            *part->failure = status;
        }
    }
    return NULL;
}

static void run_step(copy_plan *plan, node_step *step) {
    plan->step = step;
    plan->next_node = 0;
    pthread_t others[PARALLEL_NODES - 1];
    size_t count = 0;
    while (count < COUNT_OF(others) && count + 1 < hydra_nodeset_count(plan->nodes) &&
           pthread_create(&others[count], NULL, take_nodes, plan) == 0) {
        count++;
    }
    take_nodes(plan);
    while (count > 0) {
        pthread_join(others[--count], NULL);
    }
}

/* Cancelling, rather than dying, lets each copy remove what it has staged. */
static void *watch_signals(void *context) {
    copy_plan *plan = context;
    sigset_t signals = signals_that_interrupt();
    int signal;
    if (sigwait(&signals, &signal) == 0) {
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
        plan->signal = signal;
        hydra_canceller_cancel(plan->canceller);
    }
    return NULL;
}

static exit_status report_parts(const copy_plan *plan) {
    exit_status result = EXIT_OK;
    for (size_t i = 0; i < hydra_nodeset_count(plan->nodes); i++) {
        const hydra_status *failure = plan->parts[i].failure;
        if (!failure) {
            continue;
        }
        if (failure->code == HYDRA_UNAVAILABLE || failure->code == HYDRA_UNAUTHENTICATED ||
            failure->code == HYDRA_PERMISSION_DENIED) {
            return report_manager_failure(failure);
        }
        result = report_failure("%s: %s", hydra_nodeset_name(plan->nodes, i), failure->message);
    }
    return result;
}

static exit_status carry_out(copy_plan *plan) {
    size_t node_count = hydra_nodeset_count(plan->nodes);
    plan->parts = allocate(node_count, sizeof *plan->parts);
    plan->canceller = must(hydra_canceller_create());
    sigset_t signals = signals_that_interrupt();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    pthread_t watcher;
    if (pthread_create(&watcher, NULL, watch_signals, plan) != 0) {
        out_of_memory();
    }
    /* All look first, or on a shared file system one node's copy would be another's directory. */
    if (plan->goes_to_nodes) {
        run_step(plan, inspect);
    }
    run_step(plan, plan->goes_to_nodes ? push : pull);
    pthread_cancel(watcher);
    pthread_join(watcher, NULL);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    if (plan->signal) {
        raise(plan->signal);
    }

    exit_status result = plan->signal ? report_failure("interrupted") : report_parts(plan);
    for (size_t i = 0; i < node_count; i++) {
        free(plan->parts[i].failure);
    }
    free(plan->parts);
    hydra_canceller_destroy(plan->canceller);
    return result;
}

/* ---- Arguments ---- */

/* As for scp, a word names nodes if it has a colon before any slash. */
static const char *find_colon(const char *word) {
    size_t length = strcspn(word, ":/");
    return length > 0 && word[length] == ':' ? word + length : NULL;
}

/* Returns the path, or NULL. */
static const char *parse_remote(const char *word, hydra_nodeset *nodes, hydra_status *status) {
    const char *colon = find_colon(word);
    char *pattern = copy_bytes(word, (size_t)(colon - word));
    bool ok = hydra_nodeset_add(nodes, pattern, status) &&
              (hydra_nodeset_count(nodes) > 0 ||
               hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "\"%s\" names no node", word));
    free(pattern);
    const char *path = colon + 1;
    if (path[0] == '~' && strchr("/", path[1])) {
        path += 1 + strspn(path + 1, "/");
    }
    return !ok ? NULL : path[0] ? path : ".";
}

static bool check_sides(const invocation *invocation, hydra_status *status) {
    int remote_count = 0;
    for (int i = 0; i < invocation->argument_count; i++) {
        if (!invocation->arguments[i][0]) {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "a path is empty");
        }
        remote_count += find_colon(invocation->arguments[i]) != NULL;
    }
    if (remote_count != 1) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "exactly one side must be SET:PATH; write ./ before a local name "
                                "that has a colon");
    }
    return invocation->argument_count == 2 ||
           find_colon(invocation->arguments[invocation->argument_count - 1]) ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "copy one SET:SOURCE at a time");
}

static bool check_sources(const copy_plan *plan, hydra_status *status) {
    for (int i = 0; plan->goes_to_nodes && i < plan->source_count; i++) {
        if (access(plan->sources[i], R_OK) != 0) {
            return hy_file_error(status, "read", plan->sources[i]);
        }
    }
    return true;
}

static exit_status run_cp(const invocation *invocation) {
    hydra_status status;
    if (!check_sides(invocation, &status)) {
        return report_usage(invocation, "%s", status.message);
    }
    const char *const *words = (const char *const *)invocation->arguments;
    const char *last = words[invocation->argument_count - 1];
    copy_plan plan = {
        .goes_to_nodes = find_colon(last) != NULL,
        .source_count = invocation->argument_count - 1,
        .nodes = must(hydra_nodeset_create()),
    };
    const char *remote = parse_remote(plan.goes_to_nodes ? last : words[0], plan.nodes, &status);
    plan.sources = plan.goes_to_nodes ? words : &remote;
    plan.destination = plan.goes_to_nodes ? remote : last;
    exit_status result;
    if (!remote) {
        result = report_usage(invocation, "%s", status.message);
    } else if (check_sources(&plan, &status) &&
               (plan.manager = manager_open(invocation, &status))) {
        result = carry_out(&plan);
    } else {
        result = report_status(&status);
    }
    hydra_channel_destroy(plan.manager);
    hydra_nodeset_destroy(plan.nodes);
    return result;
}

const command cp_command = {
    .name = "cp",
    .summary = "Copy files or trees to or from nodes",
    .usage = "(SOURCE... SET:DEST | SET:SOURCE DEST)",
    .description =
        "If DEST is a directory or ends with a slash, the copy goes inside it. From\n"
        "several nodes, each one's goes in DEST/NODE/. A relative path on a node starts\n"
        "at its account's home. Modes and symbolic links are kept, and each file is\n"
        "replaced in one step, once the whole copy has matched its checksum. Nodes that\n"
        "are down or fail are named, and make the exit status 1.",
    .example = "hydractl cp models 'node[1-3]:/srv/'\n"
               "hydractl cp 'node[1-3]:/var/log/syslog' logs",
    .flags =
        (const flag[]){{"recursive", 'r', NULL, "changes nothing: trees are always copied"}, {0}},
    .min_arguments = 2,
    .max_arguments = ANY_NUMBER,
    .run = run_cp,
};
