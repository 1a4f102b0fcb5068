/* The probes, on a made-up /proc and /etc. */
#include "node/probes.h"
#include "tests/cluster/support.h"

static void put(const path *root, const char *name, const char *text) {
    assert_true(hy_directory_create(path_under(root, "proc").text, NULL));
    assert_true(hy_directory_create(path_under(root, "etc").text, NULL));
    assert_true(hy_file_replace(path_under(root, name).text, text, NULL));
}

static void the_kernels_files_become_a_report(void **state) {
    (void)state;
    path root = scratch_directory();
    put(&root, "proc/cpuinfo", "processor\t: 0\ncpu family\t: 6\nmodel name\t: Chip\xae 9\n");
    put(&root, "proc/stat", "cpu  1 2\ncpu0 1 2\ncpu1 1 2\ncpu3 1 2\nintr 5\n");
    put(&root, "proc/meminfo", "MemTotal:  8388608 kB\nMemFree: 1 kB\nMemAvailable:  2 kB\n");
    put(&root, "proc/loadavg", "0.50 1.25 3.00 1/200 99\n");
    put(&root, "etc/os-release", "NAME=x\nPRETTY_NAME=\"Some Linux 1 (one)\"\n");

    Hydra__V1__Report *report = probe_machine(root.text, root.text);
    assert_string_equal(report->cpu->model, "Chip\\xae 9");
    assert_int_equal(report->cpu->count, 3);
    assert_int_equal(report->memory->total_bytes, 8LL << 30);
    assert_int_equal(report->memory->available_bytes, 2048);
    assert_true(report->load->one_minute == 0.5 && report->load->fifteen_minutes == 3);
    assert_true(report->disk->total_bytes >= report->disk->available_bytes);
    assert_string_equal(report->os, "Some Linux 1 (one)");
    assert_string_not_equal(report->architecture, "");
    hydra_message_free(report);
}

static void what_cannot_be_measured_is_absent(void **state) {
    (void)state;
    path root = scratch_directory();
    put(&root, "proc/meminfo", "MemTotal: lots\nMemAvailable: 1 kB\n");
    put(&root, "proc/loadavg", "");
    Hydra__V1__Report *report = probe_machine(root.text, path_under(&root, "missing").text);
    assert_null(report->cpu);
    assert_null(report->memory);
    assert_null(report->load);
    assert_null(report->disk);
    assert_string_equal(report->os, "");
    hydra_message_free(report);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_kernels_files_become_a_report),
        cmocka_unit_test(what_cannot_be_measured_is_absent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
