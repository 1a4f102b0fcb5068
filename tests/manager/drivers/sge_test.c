/* Grid Engine's driver. The outputs are in the form that version 8.1.9 printed. */
#include "tests/manager/drivers/replies.h"

#define START "<?xml version='1.0'?>\n<job_info  xmlns:xsd=\"qstat.xsd\">\n  <queue_info>\n"
#define MIDDLE "  </queue_info>\n  <job_info>\n"
#define END "  </job_info>\n</job_info>\n"

#define JOB(id, name, state)                                                                       \
    "    <job_list state=\"pending\">\n      <JB_job_number>" id "</JB_job_number>\n"              \
    "      <JAT_prio>0.00000</JAT_prio>\n      <JB_name>" name "</JB_name>\n"                      \
    "      <state>" state "</state>\n      <slots>1</slots>\n    </job_list>\n"

#define QUEUE(used, total, rest)                                                                   \
    "    <Queue-List>\n      <name>main@compute1</name>\n      <slots_used>" used                  \
    "</slots_used>\n"                                                                              \
    "      <slots_resv>0</slots_resv>\n      <slots_total>" total "</slots_total>\n" rest          \
    "    </Queue-List>\n"

static void memory_is_by_the_slot_and_a_site_may_name_its_environment(void **state) {
    (void)state;
    const batch_driver *driver = batch_driver_find("sge");
    batch_request request = {.name = "hydra-1",
                             .cpus = 4,
                             .gpus = 0,
                             .memory_bytes = 1 << 30,
                             .time_limit_seconds = 90,
                             EXTRA("-q", "long")};
    assert_contains(words_of(batch_submit(driver, &request)),
                    " -pe smp 4 -l mem_free=256M -l h_rt=90 -q long ");
    assert_contains(words_of(batch_idle(driver, &request)), " -q long ");
    request = (batch_request){.name = "hydra-1", .cpus = 4, EXTRA("-pe", "threads", "4")};
    assert_null(strstr(words_of(batch_submit(driver, &request)), "smp"));
    assert_string_equal(id_in("sge", "17\n"), "17");
}

static void states_are_told_apart(void **state) {
    (void)state;
    assert_string_equal(jobs_in("sge", START MIDDLE END), "");
    static const char jobs[] = START JOB("3", "runs", "r") JOB("4", "leaves", "dr")
        MIDDLE JOB("5", "waits", "qw") JOB("6", "held", "hqw") JOB("7", "lost", "Eqw") END
        "error 7 error: can't chdir to /nope\n";
    assert_string_equal(jobs_in("sge", jobs), "3 runs running \n"
                                              "4 leaves running \n"
                                              "5 waits queued \n"
                                              "6 held stuck held\n"
                                              "7 lost stuck error: can't chdir to /nope\n");
}

static void half_a_list_is_refused(void **state) {
    (void)state;
    assert_string_equal(jobs_in("sge", START JOB("3", "runs", "r")), "refused");
    assert_string_equal(jobs_in("sge", START MIDDLE "  </job_info>\n"), "refused");
}

static void only_healthy_queues_are_idle(void **state) {
    (void)state;
    static const char queues[] =
        START QUEUE("1", "4", JOB("3", "runs", "r")) QUEUE("0", "8", "      <state>au</state>\n")
            QUEUE("0", "2", "") QUEUE("3", "2", "") MIDDLE JOB("5", "waits", "qw") END;
    assert_int_equal(idle_in("sge", (batch_request){0}, queues), 5);
    assert_int_equal(idle_in("sge", (batch_request){.cpus = 3}, queues), 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_is_by_the_slot_and_a_site_may_name_its_environment),
        cmocka_unit_test(states_are_told_apart),
        cmocka_unit_test(half_a_list_is_refused),
        cmocka_unit_test(only_healthy_queues_are_idle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
