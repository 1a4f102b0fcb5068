/* Slurm's driver. The outputs are in the form that Slurm 22.05 printed. */
#include "tests/manager/drivers/replies.h"

static void amounts_round_up_and_extra_arguments_override_them(void **state) {
    (void)state;
    batch_request request = {.name = "hydra-1",
                             .cpus = 4,
                             .gpus = 1,
                             .memory_bytes = (1 << 20) + 1,
                             .time_limit_seconds = 61,
                             EXTRA("--time=5", "-Mnorth")};
    const batch_driver *driver = batch_driver_find("slurm");
    assert_string_equal(words_of(batch_submit(driver, &request)),
                        "sbatch --parsable --nodes=1 --ntasks=1 --no-requeue --output=/dev/null "
                        "--cpus-per-task=4 --mem=2M --gres=gpu:1 --time=2 --time=5 -Mnorth "
                        "--job-name=hydra-1 ");
    assert_contains(words_of(batch_list(driver, &request)), "--clusters=north ");
    assert_contains(words_of(batch_cancel(driver, &request, "7")), "scancel --clusters=north 7 ");
}

static void ids_are_read_past_a_greeting(void **state) {
    (void)state;
    assert_string_equal(id_in("slurm", "Welcome\r\n42\r\n"), "42");
    assert_string_equal(id_in("slurm", "42;north\n"), "42");
}

static void states_are_told_apart(void **state) {
    (void)state;
    assert_string_equal(jobs_in("slurm", "JOBID|STATE|REASON|NAME\n"), "");
    assert_string_equal(jobs_in("slurm", "JOBID|STATE|REASON|NAME\n"
                                         "4|PENDING|PartitionDown|waits\n"
                                         "5|PENDING|PartitionConfig|big\n"
                                         "6|PENDING|JobHeldUser|held\n"
                                         "3|RUNNING|None|a|b\n"
                                         "2|COMPLETING|None|leaves\n"
                                         "1|CANCELLED|None|gone\n"),
                        "4 waits queued PartitionDown\n"
                        "5 big stuck PartitionConfig\n"
                        "6 held stuck JobHeldUser\n"
                        "3 a|b running \n"
                        "2 leaves running \n");
}

static void each_usable_node_counts_once(void **state) {
    (void)state;
    static const char nodes[] = "NODELIST|PARTITION|AVAIL|STATE|CPUS(A/I/O/T)\n"
                                "compute1|small|up|idle|0/2/0/2\n"
                                "compute1|main*|up|idle|0/2/0/2\n"
                                "compute2|closed|down|mixed|1/1/0/2\n"
                                "compute2|main*|up|mixed|1/1/0/2\n"
                                "compute3|main*|up|idle*|0/2/0/2\n"
                                "compute4|small|up|idle|0/8/0/8\n";
    assert_int_equal(idle_in("slurm", (batch_request){0}, nodes), 3);
    assert_int_equal(idle_in("slurm", (batch_request){.cpus = 2}, nodes), 2);
    assert_int_equal(idle_in("slurm", (batch_request){EXTRA("-p", "small,main")}, nodes), 11);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(amounts_round_up_and_extra_arguments_override_them),
        cmocka_unit_test(ids_are_read_past_a_greeting),
        cmocka_unit_test(states_are_told_apart),
        cmocka_unit_test(each_usable_node_counts_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
