/* hydractl submit: queues a whole job or none of it. */
#include <errno.h>
#include <ifaddrs.h>
#include <inttypes.h>
#include <limits.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

#include "cluster/files.h"
#include "hydra/v1/monitoring.hydra.h"
#include "hydractl/jobs/job_guard.h"
#include "hydractl/jobs/job_submission.h"
#include "hydractl/manager.h"
#include "hydractl/report.h"

/* ---- Nodes that may lack the submitter's files ---- */

/* `address` is "HOST:PORT" or "[V6]:PORT". */
static bool is_own_address(const struct ifaddrs *interfaces, const char *address) {
    bool is_v6 = address[0] == '[';
    const char *host = address + is_v6;
    size_t length = strcspn(host, is_v6 ? "%]" : ":");
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
        char own[NI_MAXHOST];
        socklen_t size = is_v6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
        if (each->ifa_addr && each->ifa_addr->sa_family == (is_v6 ? AF_INET6 : AF_INET) &&
            getnameinfo(each->ifa_addr, size, own, sizeof own, NULL, 0, NI_NUMERICHOST) == 0 &&
            strcspn(own, "%") == length && !memcmp(own, host, length)) {
            return true;
        }
    }
    return false;
}

static const Hydra__V1__Node *find_remote_node(const Hydra__V1__ListNodesResponse *listing) {
    char hostname[HOST_NAME_MAX + 1] = "";
    struct ifaddrs *interfaces;
    if (gethostname(hostname, sizeof hostname) != 0 || getifaddrs(&interfaces) != 0) {
        return NULL;
    }
    const Hydra__V1__Node *found = NULL;
    for (size_t i = 0; !found && i < listing->n_nodes; i++) {
        const Hydra__V1__Node *node = listing->nodes[i];
        if (node->state == HYDRA__V1__NODE__STATE__UP && node->cpus > 0 &&
            ((node->report && strcmp(node->report->hostname, hostname) != 0) ||
             !is_own_address(interfaces, node->address))) {
            found = node;
        }
    }
    freeifaddrs(interfaces);
    return found;
}

static void warn_of_remote_nodes(const job_session *session, const job_plan *plan) {
    if (!job_plan_runs_in_place(plan)) {
        return;
    }
    Hydra__V1__ListNodesRequest request = HYDRA__V1__LIST_NODES_REQUEST__INIT;
    Hydra__V1__ListNodesResponse *listing =
        hydra_v1_monitoring_list_nodes(session->channel, &request, &prompt_call, NULL);
    const Hydra__V1__Node *remote = listing ? find_remote_node(listing) : NULL;
    if (remote) {
        report_note("warning: no files are sent, and %s is another machine; unless it shares this "
                    "directory, add --unit or --input",
                    remote->name);
    }
    hydra_message_free(listing);
}

/* ---- Submitting ---- */

/* The job is forgotten too, since "job retry" would otherwise run the half that it has. */
static void withdraw(job_session *session) {
    if (session->id == 0) {
        if (session->is_waiting) {
            report_note("the manager may have taken the job: see \"hydractl job list\"");
        }
    } else if (job_session_cancel(session)) {
        Hydra__V1__ForgetJobRequest request = HYDRA__V1__FORGET_JOB_REQUEST__INIT;
        request.job_id = session->id;
        hydra_message_free(
            hydra_v1_computation_forget_job(session->channel, &request, &prompt_call, NULL));
        report_note("nothing was submitted");
    }
}

static bool print_id(const job_session *session, hydra_status *status) {
    return dprintf(STDOUT_FILENO, "%" PRId64 "\n", session->id) > 0 ||
           hy_file_error(status, "write to", "standard output");
}

static bool submit_whole(job_session *session, job_plan *plan) {
    hydra_status status;
    plan->spec.waits_for_seal = job_plan_adds_tasks(plan);
    bool ok = job_guard_start(session, withdraw, &status) && job_submit(session, plan, &status) &&
              (!job_plan_adds_tasks(plan) || job_feed(session, plan, &status) == FEED_DONE);
    job_guard_hold();
    ok = ok && print_id(session, &status);
    if (!ok) {
        report_manager_failure(&status);
        withdraw(session);
    }
    job_guard_disarm();
    job_guard_release();
    return ok;
}

static void show_notice(const job_session *session) {
    Hydra__V1__Job *job = job_session_get(session, session->id, NULL);
    if (job) {
        job_show_notice(job);
    }
    hydra_message_free(job);
}

static exit_status submit(const invocation *invocation, job_session *session, job_plan *plan) {
    if (!submit_whole(session, plan)) {
        return EXIT_FAILED;
    }
    warn_of_remote_nodes(session, plan);
    if (!flag_given(invocation, "wait")) {
        show_notice(session);
        return EXIT_OK;
    }
    job_session_lend_machine(session, invocation);
    follow_options options = {.has_unit = plan->unit != NULL,
                              .hides_bar = flag_given(invocation, "no-progress")};
    rank_view view = {.omits_labels = flag_given(invocation, "no-labels")};
    return plan->spec.gang ? job_print_ranks(session, view, options) : job_await(session, options);
}

static exit_status run_submit(const invocation *invocation) {
    if (flag_given(invocation, "local-fallback") && !flag_given(invocation, "wait")) {
        return report_usage(invocation,
                            "--local-fallback needs --wait, to keep this machine there");
    }
    job_plan plan;
    exit_status result = job_plan_read(&plan, invocation, false);
    if (result == EXIT_OK) {
        hydra_status status;
        job_session session;
        result = job_session_open(&session, invocation, &status)
                     ? submit(invocation, &session, &plan)
                     : report_status(&status);
        job_session_close(&session);
    }
    job_plan_free(&plan);
    return result;
}

const command submit_command = {
    .name = "submit",
    .summary = "Queue a job, and print its id",
    .usage = "[--array RANGES | --each-line FILE | --mpi N] [--wait] [FLAGS] -- COMMAND...",
    .description =
        "The job has a task for each index or line, or else just one. The placeholders\n"
        "are map's: {} {.} {/} {#}, and {1} or {name} in a table. Once the id is printed,\n"
        "the whole job is on the manager's disk, and this machine may go away. Until then,\n"
        "an error or Ctrl-C withdraws it. See \"job wait\", \"job cat\" and \"job fetch\".\n"
        "With --mpi, its tasks are one program's ranks, and --wait prints their output.",
    .example = "hydractl submit --array 1-100 --unit . --output out.dat -- ./simulate --seed {}\n"
               "hydractl submit --each-line runs.csv --header --wait -- ./train --rate {rate}\n"
               "hydractl submit --mpi 16 --unit . --wait -- ./solver",
    .flags =
        (const flag[]){JOB_FLAGS,
                       GANG_FLAGS,
                       {"record-messages", 0, NULL, "record its MPI calls, for \"job messages\""},
                       NO_LABELS_FLAG,
                       {"wait", 0, NULL, "then wait, and exit with 1 unless it succeeds"},
                       {0}},
    .max_arguments = ANY_NUMBER,
    .runs_program = true,
    .run = run_submit,
};
