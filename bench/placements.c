/*
 * placements scheduler|scan COUNT: prints the placements a second among 2,000 unlike nodes.
 *
 * The cluster is kept full. One task ends before each round, which is the dearest way to make
 * decisions, and one node's grades change with every tenth. "scan" is the peer: it looks at every
 * job and then at every node.
 */
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "cluster/program/memory.h"
#include "manager/scheduler/scheduler.h"

#define NODE_COUNT 2000
#define JOB_COUNT 10000
#define LANE_COUNT 48
#define MOST_RUNNING (NODE_COUNT * 64)
#define ENDS_PER_REPORT 10
#define GIB (1LL << 30)

typedef struct bench {
    scheduler *scheduler; /* NULL for the peer */
    capacity nodes[NODE_COUNT];
    grades node_grades[NODE_COUNT];
    lane_options kinds[LANE_COUNT];
    lane *lanes[LANE_COUNT];
    scheduler_job jobs[JOB_COUNT];
    placement running[MOST_RUNNING];
    size_t running_count;
    uint32_t seed;
} bench;

static uint32_t draw(bench *bench, size_t bound) {
    bench->seed = bench->seed * 1664525 + 1013904223;
    return (bench->seed >> 8) % bound;
}

static size_t kind_of(const scheduler_job *job) {
    return (size_t)job->id % LANE_COUNT;
}

static bool admits_all(size_t node, const void *context) {
    (void)node, (void)context;
    return true;
}

static bool admits_a_third(size_t node, const void *context) {
    (void)context;
    return node % 3 == 0;
}

static void report(bench *bench, size_t node) {
    for (int i = FIRST_PARAMETER; i < PARAMETER_END; i++) {
        bench->node_grades[node].points[i] = (uint8_t)(2 + 2 * draw(bench, 5));
    }
    if (bench->scheduler) {
        scheduler_set_grades(bench->scheduler, node, &bench->node_grades[node]);
    }
}

/* 4 to 32 CPUs, 2 GiB for each, and two GPUs on every tenth. */
static void add_nodes(bench *bench) {
    for (size_t i = 0; i < NODE_COUNT; i++) {
        int64_t cpus = 4LL << draw(bench, 4);
        resources total = {cpus, 2 * cpus * GIB, 0, i % 10 == 0 ? 3 : 0};
        bench->nodes[i] = (capacity){total, total, {total.devices}, false};
        if (bench->scheduler) {
            scheduler_add_node(bench->scheduler);
            scheduler_set_capacity(bench->scheduler, i, &bench->nodes[i]);
        }
        report(bench, i);
    }
}

/* Most take one CPU. Some are wide, some need much memory or a GPU, and some only certain nodes. */
static void add_jobs(bench *bench) {
    party *party = bench->scheduler ? party_create(bench->scheduler) : NULL;
    for (size_t i = 0; i < LANE_COUNT; i++) {
        Hydra__V1__Policy policy = HYDRA__V1__POLICY__INIT;
        policy.profile = HYDRA__V1__POLICY__PROFILE__BALANCED + draw(bench, 4);
        bench->kinds[i] = (lane_options){.demand = {.cpus = i % 8 == 7 ? 4 : 1,
                                                    .memory_bytes = draw(bench, 4) * GIB,
                                                    .device_count = i % 16 == 5},
                                         .weights = weights_of(&policy, NULL),
                                         .admits = i % 6 == 2 ? admits_a_third : admits_all};
        bench->lanes[i] = party ? lane_create(party, &bench->kinds[i]) : NULL;
    }
    for (int64_t i = 0; i < JOB_COUNT; i++) {
        bench->jobs[i].id = i;
        scheduler_queue(&bench->jobs[i], bench->lanes[kind_of(&bench->jobs[i])]);
    }
}

/* `sign` is 1 when the task starts, and -1 when it ends. */
static void account(bench *bench, placement task, int64_t sign) {
    const demand *demand = &bench->kinds[kind_of(task.job)].demand;
    resources *left = &bench->nodes[task.node].free;
    left->cpus -= sign * demand->cpus;
    left->memory_bytes -= sign * demand->memory_bytes;
    left->devices ^= task.devices;
    task.job->running_cpus += sign * demand->cpus;
    if (bench->scheduler) {
        scheduler_set_capacity(bench->scheduler, task.node, &bench->nodes[task.node]);
        scheduler_queue(task.job, task.job->lane);
    }
}

/* ---- The peer ---- */

static bool scan_nodes(bench *bench, scheduler_job *job, placement *found) {
    const lane_options *kind = &bench->kinds[kind_of(job)];
    double best_qos = -1;
    for (size_t i = 0; i < NODE_COUNT; i++) {
        const capacity *node = &bench->nodes[i];
        if (node->free.cpus > 0 && kind->admits(i, NULL) &&
            find_shortage(&kind->demand, node, &node->free) == NO_SHORTAGE &&
            qos_of(&bench->node_grades[i], &kind->weights) > best_qos) {
            best_qos = qos_of(&bench->node_grades[i], &kind->weights);
            *found = (placement){job, i, pick_devices(&kind->demand, node, &node->free), NULL};
        }
    }
    return best_qos >= 0;
}

static bool scan(bench *bench, placement *found) {
    scheduler_job *firsts[LANE_COUNT] = {NULL};
    for (scheduler_job *job = bench->jobs; job < bench->jobs + JOB_COUNT; job++) {
        scheduler_job **first = &firsts[kind_of(job)];
        *first = !*first || job->running_cpus < (*first)->running_cpus ? job : *first;
    }
    bool is_found = false;
    for (size_t i = 0; i < LANE_COUNT; i++) {
        if (!is_found || firsts[i]->running_cpus < found->job->running_cpus) {
            is_found |= scan_nodes(bench, firsts[i], found);
        }
    }
    return is_found;
}

/* ---- The run ---- */

static long run_round(bench *bench, int64_t now_ms) {
    long count = 0;
    if (bench->scheduler) {
        scheduler_begin_round(bench->scheduler, now_ms);
    }
    for (placement next;
         bench->scheduler ? scheduler_next(bench->scheduler, &next) : scan(bench, &next); count++) {
        account(bench, next, 1);
        bench->running[bench->running_count++] = next;
    }
    return count;
}

static double now_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    static bench bench;
    long wanted = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    if (wanted <= 0 || (strcmp(argv[1], "scheduler") != 0 && strcmp(argv[1], "scan") != 0)) {
        fputs("Usage: placements scheduler|scan COUNT\n", stderr);
        return 2;
    }
    bench.scheduler = strcmp(argv[1], "scan") != 0 ? scheduler_create() : NULL;
    add_nodes(&bench);
    add_jobs(&bench);
    run_round(&bench, 0);
    double start = now_seconds();
    long placed = 0;
    for (int64_t round = 1; placed < wanted; round++) {
        size_t ending = draw(&bench, bench.running_count);
        account(&bench, bench.running[ending], -1);
        bench.running[ending] = bench.running[--bench.running_count];
        if (round % ENDS_PER_REPORT == 0) {
            report(&bench, draw(&bench, NODE_COUNT));
        }
        placed += run_round(&bench, round);
    }
    printf("%.0f placements/s\n", (double)placed / (now_seconds() - start));
    return 0;
}
