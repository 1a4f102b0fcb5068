/* HTCondor's driver. The outputs are in the form that version 23.9 printed. */
#include "tests/manager/drivers/replies.h"

static void every_command_goes_to_the_named_scheduler(void **state) {
    (void)state;
    const batch_driver *driver = batch_driver_find("condor");
    batch_request request = {.name = "hydra-1",
                             .cpus = 2,
                             .gpus = 1,
                             .memory_bytes = 1 << 30,
                             .time_limit_seconds = 0,
                             EXTRA("-pool", "cm", "-name", "ap")};
    assert_contains(words_of(batch_submit(driver, &request)),
                    " request_cpus=2 request_memory=1024 request_gpus=1 -pool cm -name ap ");
    assert_contains(words_of(batch_list(driver, &request)), " -pool cm -name ap ");
    assert_string_equal(words_of(batch_cancel(driver, &request, "7")),
                        "condor_rm -pool cm -name ap 7 ");
    assert_null(strstr(words_of(batch_try_submit(driver, &request)), "-spool"));
    assert_string_equal(id_in("condor", "12.0 - 12.0\n"), "12");
}

static void states_are_told_apart(void **state) {
    (void)state;
    assert_string_equal(jobs_in("condor", "end of list\n"), "");
    assert_string_equal(jobs_in("condor", "1\t2\tundefined\truns\tundefined\n"
                                          "2\t1\tundefined\twaits\tundefined\n"
                                          "3\t5\t16\tarrives\tSpooling input data files\n"
                                          "4\t5\t1\theld\tvia condor_hold (by user lab)\n"
                                          "5\t3\tundefined\tremoved\tundefined\n"
                                          "end of list\n"),
                        "1 runs running \n"
                        "2 waits queued \n"
                        "3 arrives queued Spooling input data files\n"
                        "4 held stuck via condor_hold (by user lab)\n");
    assert_string_equal(jobs_in("condor", "1\t2\tundefined\truns\tundefined\n"), "refused");
}

static void unclaimed_slots_are_idle(void **state) {
    (void)state;
    assert_int_equal(idle_in("condor", (batch_request){0}, "2\n0\n1\nend of list\n"), 3);
    assert_int_equal(idle_in("condor", (batch_request){.cpus = 2}, "2\n1\nend of list\n"), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_command_goes_to_the_named_scheduler),
        cmocka_unit_test(states_are_told_apart),
        cmocka_unit_test(unclaimed_slots_are_idle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
