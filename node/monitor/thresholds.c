/* Withdrawing CPUs for the machine's owner. The manager then starts fewer tasks, and stops none. */
#include "node/monitor/thresholds.h"

#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "node/monitor/errand.h"
#include "node/probes/probes.h"
#include "node/session.h"

void thresholds_check(thresholds *thresholds, double load) {
    double earlier = thresholds->load;
    thresholds->load = load;
    int withdrawn = thresholds->withdrawn_cpus;
    double upper = thresholds->upper + withdrawn;     /* the next CPU's */
    double lower = thresholds->lower + withdrawn - 1; /* that of the last one withdrawn */
    if (withdrawn < thresholds->cpus && load > upper && earlier > upper) {
        thresholds->withdrawn_cpus++;
    } else if (withdrawn > 0 && load < lower && earlier < lower) {
        thresholds->withdrawn_cpus--;
    }
}

struct owner_watch {
    node *node;
    const char *root;
    thresholds thresholds;
    owner_load load;
    struct event *timer;
    errand *errand;
};

static void measure(const char *root, void *load) {
    probe_owner_load(root, load);
}

static void on_measured(void *context) {
    owner_watch *watch = context;
    thresholds *thresholds = &watch->thresholds;
    watch->errand = NULL;
    timer_start(watch->timer, watch->node->options->threshold_interval_ms);
    if (isnan(watch->load.cpus)) {
        return;
    }
    int before = thresholds->withdrawn_cpus;
    thresholds_check(thresholds, watch->load.cpus);
    if (thresholds->withdrawn_cpus != before) {
        log_info("the owner's load is %.2f, so %d of %d CPUs are withdrawn", thresholds->load,
                 thresholds->withdrawn_cpus, thresholds->cpus);
        session_report_now(watch->node->session);
    }
}

static void on_timer(evutil_socket_t fd, short events, void *context) {
    (void)fd;
    (void)events;
    owner_watch *watch = context;
    errand_order order = {
        .work = measure,
        .root = watch->root,
        .data = &watch->load,
        .size_bytes = sizeof watch->load,
        .done = on_measured,
        .context = watch,
    };
    watch->errand = errand_start(watch->node->loop.base, &order);
    if (!watch->errand) {
        timer_start(watch->timer, watch->node->options->threshold_interval_ms);
    }
}

owner_watch *owner_watch_start(node *node, const char *root) {
    const node_options *options = node->options;
    if (options->upper_threshold == 0) {
        return NULL;
    }
    owner_watch *watch = allocate(1, sizeof *watch);
    watch->node = node;
    watch->root = root;
    watch->thresholds = (thresholds){.upper = options->upper_threshold,
                                     .lower = options->lower_threshold,
                                     .cpus = options->cpus,
                                     .load = NAN};
    probe_owner_load(root, &watch->load);
    watch->timer = must(evtimer_new(node->loop.base, on_timer, watch));
    timer_start(watch->timer, options->threshold_interval_ms);
    return watch;
}

void owner_watch_destroy(owner_watch *watch) {
    if (watch) {
        errand_abandon(watch->errand);
        event_free(watch->timer);
        free(watch);
    }
}

void owner_watch_describe(const owner_watch *watch, Hydra__V1__Report *report) {
    if (watch && !isnan(watch->thresholds.load)) {
        report->withdrawn_cpus = watch->thresholds.withdrawn_cpus;
        hydra__v1__report__set_owner_load(report, watch->thresholds.load);
    }
}
