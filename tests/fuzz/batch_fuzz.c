/*
 * What a batch system prints: whatever it is, an id is safe on a command line, and names, reasons
 * and messages are plain text. The input is a choice of driver and exit status, then the output.
 */
#include <stdlib.h>
#include <string.h>

#include "cluster/printable.h"
#include "cluster/program/memory.h"
#include "manager/batch/drivers/driver.h"
#include "tests/fuzz/fuzz.h"

#define ID_CHARACTERS "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ._-@"

static const char *const systems[] = {"condor", "pbs", "sge", "slurm"};
static const int exit_statuses[] = {0, 0, 0, 1};

void fuzz_make_seeds(void) {
    fuzz_add_seed(BYTES("\0\0"), BYTES("1.0 - 1.0\n4\t5\t1\tname\treason\n2\nend of list\n"));
    fuzz_add_seed(BYTES("\1\0"),
                  BYTES("1.head\nJob Id: 1.head\n    Job_Name = a\n    job_state = Q\n"
                        "    comment = Can Never\n\t Run\nn1\n state = free\n np = 4\n"
                        " jobs = 0-1,3/1.head\n queue = main\nend of list\n"));
    fuzz_add_seed(BYTES("\2\0"),
                  BYTES("7\n<job_info>\n<slots_total>2<\n<slots_used>1<\n<job_list>\n"
                        "<JB_job_number>7<\n<JB_name>a<\n<state>Eqw<\n</job_list>\n</Queue-List>\n"
                        "</job_info>\nerror 7 reason\n"));
    fuzz_add_seed(BYTES("\3\0"), BYTES("7;north\nJOBID|STATE|REASON|NAME\n7|PENDING|JobHeldUser|a\n"
                                       "NODELIST|PARTITION|AVAIL|STATE|CPUS(A/I/O/T)\n"
                                       "n1|main*|up|mixed|1/1/0/2\n"));
}

static void require_id(const char *id) {
    require(id[0] >= '0' && id[0] <= '9');
    require(id[strspn(id, ID_CHARACTERS)] == '\0');
}

static void require_plain(const char *text) {
    for (size_t left = strlen(text); left > 0;) {
        size_t length = hy_printable_length((const uint8_t *)text, left);
        require(length > 0);
        text += length;
        left -= length;
    }
}

void fuzz_one(slice input) {
    const batch_driver *driver = batch_driver_find(CHOOSE_FROM(&input, systems));
    int exit_status = CHOOSE_FROM(&input, exit_statuses);
    char *output = input.size > 0 ? copy_bytes(input.data, input.size) : NULL;
    batch_reply reply = {exit_status, output, ""};
    hydra_status status = {0};

    char id[BATCH_ID_SIZE];
    if (batch_read_id(driver, &reply, id, &status)) {
        require_id(id);
    }
    require_plain(status.message);

    batch_jobs jobs;
    require(batch_read_jobs(driver, &reply, &jobs, &status) ? exit_status == 0 : jobs.count == 0);
    for (size_t i = 0; i < jobs.count; i++) {
        require_id(jobs.items[i].id);
        require_plain(jobs.items[i].name);
        require_plain(jobs.items[i].reason);
    }
    free(jobs.items);

    batch_request request = {.extra_arguments = (char *[]){"-q", "main"},
                             .extra_argument_count = 2};
    uint64_t idle_cpus = 0;
    require(batch_read_idle(driver, &request, &reply, &idle_cpus, &status) || idle_cpus == 0);
    free(output);
}
