/* PBS's driver. No server printed these outputs: they are made up, in the documented formats. */
#include "tests/manager/drivers/replies.h"

static void resources_are_given_in_both_dialects(void **state) {
    (void)state;
    const batch_driver *driver = batch_driver_find("pbs");
    batch_request request = {.name = "hydra-1",
                             .cpus = 4,
                             .gpus = 1,
                             .memory_bytes = 1 << 30,
                             .time_limit_seconds = 90061,
                             EXTRA("-q", "long@north")};
    assert_contains(words_of(batch_submit(driver, &request)),
                    " select=1:ncpus=4:ngpus=1:mem=1024mb nodes=1:ppn=4:gpus=1,mem=1024mb "
                    "-S /bin/sh -r n -m n -j oe -o /dev/null -l walltime=25:01:01 "
                    "-q long@north -N hydra-1 ");
    assert_contains(words_of(batch_list(driver, &request)), " -q @north ");
    assert_contains(words_of(batch_idle(driver, &request)), " -s north ");
    assert_string_equal(words_of(batch_try_submit(driver, &request)), "");

    request = (batch_request){.name = "hydra-1", .cpus = 4, EXTRA("-l", "select=1:ncpus=8")};
    assert_null(strstr(words_of(batch_submit(driver, &request)), "ncpus=4"));
}

static void ids_keep_their_server(void **state) {
    (void)state;
    assert_string_equal(id_in("pbs", "1207.head-1.example.org\n"), "1207.head-1.example.org");
    assert_string_equal(id_in("pbs", "1207\n"), "1207");
}

static void states_are_told_apart(void **state) {
    (void)state;
    assert_string_equal(jobs_in("pbs", "end of list\n"), "");
    static const char jobs[] = "Job Id: 1.head\n"
                               "    Job_Name = runs\n"
                               "    Job_Owner = lab@login\n"
                               "    job_state = R\n"
                               "    Variable_List = PBS_O_HOME=/home/lab,NOTE=\n"
                               "\t job_state = F\n"
                               "    comment = Job run at Mon Jan 05 at 10:00 on (n1:ncpus=4)\n"
                               "\n"
                               "Job Id: 2.head\n"
                               "    Job_Name = waits\n"
                               "    job_state = Q\n"
                               "    comment = Not Running: Insufficient amount of res\n"
                               "\tource: ncpus\n"
                               "\n"
                               "Job Id: 3.head\n"
                               "    Job_Name = big\n"
                               "    job_state = Q\n"
                               "    comment = Can Never Run: Insufficient amount of resource: mem\n"
                               "\n"
                               "Job Id: 4.head\n    Job_Name = held\n    job_state = H\n\n"
                               "Job Id: 5.head\n    Job_Name = leaves\n    job_state = E\n\n"
                               "Job Id: 6.head\n    Job_Name = torque\n    job_state = C\n\n"
                               "end of list\n";
    assert_string_equal(jobs_in("pbs", jobs),
                        "1.head runs running \n"
                        "2.head waits queued Not Running: Insufficient amount of resource: ncpus\n"
                        "3.head big stuck Can Never Run: Insufficient amount of resource: mem\n"
                        "4.head held stuck held\n"
                        "5.head leaves running \n");
    assert_string_equal(jobs_in("pbs", "Job Id: 1.head\n    job_state = R\n"), "refused");
}

static void a_queue_with_nodes_of_its_own_uses_only_those(void **state) {
    (void)state;
    static const char nodes[] = "n1\n     Mom = n1\n     state = free\n"
                                "     jobs = 1.head/0, 1.head/1, 1.head/2\n"
                                "     resources_available.ncpus = 8\n"
                                "     resources_assigned.ncpus = 3\n\n"
                                "n2\n     state = offline\n     resources_available.ncpus = 8\n"
                                "     resources_assigned.ncpus = 0\n\n"
                                "n3\n     state = free\n     resources_available.ncpus = 16\n"
                                "     resources_assigned.ncpus = 0\n     queue = gpu\n\n"
                                "end of list\n";
    assert_int_equal(idle_in("pbs", (batch_request){0}, nodes), 5);
    assert_int_equal(idle_in("pbs", (batch_request){EXTRA("-q", "long")}, nodes), 5);
    assert_int_equal(idle_in("pbs", (batch_request){EXTRA("-q", "gpu@head")}, nodes), 16);
}

static void torque_lists_the_processors_in_use(void **state) {
    (void)state;
    static const char nodes[] = "n1\n     state = free\n     np = 12\n     ntype = cluster\n"
                                "     jobs = 0-2,5/17.head,3/18.head\n"
                                "     status = ncpus=12,state=free,jobs=17.head 18.head\n\n"
                                "n2\n     state = job-exclusive\n     np = 4\n\n"
                                "n3\n     state = free\n     np = 4\n"
                                "     jobs = 0/19.head, 1/19.head\n\n"
                                "end of list\n";
    assert_int_equal(idle_in("pbs", (batch_request){0}, nodes), 9);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(resources_are_given_in_both_dialects),
        cmocka_unit_test(ids_keep_their_server),
        cmocka_unit_test(states_are_told_apart),
        cmocka_unit_test(a_queue_with_nodes_of_its_own_uses_only_those),
        cmocka_unit_test(torque_lists_the_processors_in_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
