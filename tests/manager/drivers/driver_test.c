/* What holds for every batch system. */
#include "tests/manager/drivers/replies.h"

static const char *const systems[] = {"condor", "pbs", "sge", "slurm"};

static void only_known_systems_have_drivers(void **state) {
    (void)state;
    assert_null(batch_driver_find("lsf"));
    assert_null(batch_driver_find(""));
}

static void the_script_is_only_on_standard_input(void **state) {
    (void)state;
    batch_request request = {.name = "hydra-1", .cpus = 2, .script = "echo SECRET"};
    for (size_t i = 0; i < COUNT_OF(systems); i++) {
        const batch_driver *driver = batch_driver_find(systems[i]);
        batch_command command = batch_submit(driver, &request);
        assert_contains(command.input, "#!/bin/sh\ngranted_cpus=2 ");
        assert_contains(command.input, "\necho SECRET\n");
        assert_null(command.argv[command.argc]);
        assert_null(strstr(words_of(command), "SECRET"));
        assert_null(strstr(words_of(batch_try_submit(driver, &request)), "SECRET"));
    }
}

static void silence_or_nonsense_is_not_an_empty_list(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(systems); i++) {
        assert_string_equal(jobs_in(systems[i], NULL), "refused");
        assert_string_equal(jobs_in(systems[i], "Your password has expired.\n"), "refused");
        assert_string_equal(id_in(systems[i], "3 messages are waiting\n"), "");
        uint64_t cpus = 0;
        assert_false(batch_read_idle(batch_driver_find(systems[i]), &(batch_request){0},
                                     &(batch_reply){.output = ""}, &cpus, NULL));
    }
}

static void a_failed_command_gives_its_own_words_and_no_list(void **state) {
    (void)state;
    batch_reply reply = {1, "JOBID|STATE|REASON|NAME\n", "error:  no\n\tcontroller \x1b[2J\n"};
    batch_jobs jobs;
    hydra_status status;
    assert_false(batch_read_jobs(batch_driver_find("slurm"), &reply, &jobs, &status));
    assert_string_equal(status.message, "error: no; controller ?[2J");
    assert_false(batch_read_success(&(batch_reply){.exit_status = 255}, &status));
    assert_contains(status.message, "status 255");
}

static void an_id_cannot_be_a_flag_or_a_command(void **state) {
    (void)state;
    assert_string_equal(id_in("pbs", "1.server; reboot\n"), "");
    assert_string_equal(jobs_in("slurm", "JOBID|STATE|REASON|NAME\n--me|RUNNING|None|x\n"), "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_known_systems_have_drivers),
        cmocka_unit_test(the_script_is_only_on_standard_input),
        cmocka_unit_test(silence_or_nonsense_is_not_an_empty_list),
        cmocka_unit_test(a_failed_command_gives_its_own_words_and_no_list),
        cmocka_unit_test(an_id_cannot_be_a_flag_or_a_command),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
