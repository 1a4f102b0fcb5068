/* hydractl doctor. */
#include "hydractl/doctor/checks.h"
#include "hydractl/table.h"

#define DEFAULT_TIMEOUT_MS 20000

static exit_status run_doctor(const invocation *invocation) {
    examination examination = {.invocation = invocation, .timeout_ms = DEFAULT_TIMEOUT_MS};
    if (!flag_seconds(invocation, "timeout", &examination.timeout_ms)) {
        return EXIT_USAGE;
    }
    check_machine(&examination);
    check_access(&examination);
    check_avahi(&examination);
    return findings_show(&examination.findings, flag_given(invocation, "json"));
}

const command doctor_command = {
    .name = "doctor",
    .summary = "Check this machine and the cluster, and say how to fix what is wrong",
    .usage = "[--timeout SECONDS] [--json]",
    .description = "It checks versions, node.ini, the sandbox, OpenCL, disk space, the way to the\n"
                   "manager, credentials, the nodes and Avahi. It needs no cluster, and changes\n"
                   "nothing. It exits with 1 if it finds a fault, but not for a warning.",
    .example = "hydractl doctor",
    .flags = (const flag[]){{"timeout", 0, "SECONDS", "how long to wait for each answer (20)"},
                            JSON_FLAG,
                            {0}},
    .run = run_doctor,
};
