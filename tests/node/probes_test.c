/* The probes of the system, its limits and its activity, on made-up trees. */
#include "node/probes/probes.h"
#include "tests/node/fake_tree.h"

#define GIB (1LL << 30)
#define CPU "sys/devices/system/cpu/"

static void the_kernels_files_are_read(void **state) {
    (void)state;
    path root = scratch_directory();
    put(&root, "proc/cpuinfo",
        "cpu family\t: 6\nmodel name\t: Chip\xae 9\ncpu MHz\t: 2000.0\n\ncpu MHz\t: 3000.0\n");
    put(&root, "proc/stat", "cpu  1 2\ncpu0 1 2\ncpu1 1 2\ncpu3 1 2\nintr 5\n");
    put(&root, "proc/meminfo", "MemTotal:  8388608 kB\nMemFree: 1 kB\nMemAvailable:  2 kB\n");
    put(&root, "proc/loadavg", "0.50 1.25 3.00 1/200 99\n");
    put(&root, "etc/os-release", "NAME=x\nPRETTY_NAME=\"Some Linux 1 (one)\"\n");

    processor processor = probe_processor(root.text);
    assert_string_equal(processor.model, "Chip\\xae 9");
    assert_near(processor.speed_mhz, 2500);
    assert_int_equal(probe_cpu_times(root.text).count, 3);
    Hydra__V1__Report__Space space;
    assert_true(probe_memory(root.text, &space));
    assert_int_equal(space.total_bytes, 8 * GIB);
    assert_int_equal(space.available_bytes, 2048);
    Hydra__V1__Report__Load load;
    assert_true(probe_load(root.text, &load));
    assert_true(load.one_minute == 0.5 && load.fifteen_minutes == 3);
    assert_true(probe_disk(root.text, &space) && space.total_bytes >= space.available_bytes);
    system_names names = probe_names(root.text);
    assert_string_equal(names.os, "Some Linux 1 (one)");
    assert_string_not_equal(names.architecture, "");
}

static void an_arm_server_is_named_by_its_numbers(void **state) {
    (void)state;
    path root = scratch_directory();
    put(&root, "proc/cpuinfo", "processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: 0xd0c\n");
    assert_string_equal(probe_processor(root.text).model, "ARM implementer 0x41 part 0xd0c");
}

static void what_cannot_be_measured_is_absent(void **state) {
    (void)state;
    path root = scratch_directory();
    put(&root, "proc/meminfo", "MemTotal: lots\nMemAvailable: 1 kB\n");
    put(&root, "proc/loadavg", "nan 1 1");
    put(&root, CPU "online", "");
    Hydra__V1__Report__Space space;
    Hydra__V1__Report__Load load;
    assert_false(probe_memory(root.text, &space));
    assert_false(probe_load(root.text, &load));
    assert_false(probe_disk(path_under(&root, "missing").text, &space));
    assert_string_equal(probe_names(root.text).os, "");
    processor processor = probe_processor(root.text);
    assert_true(isnan(processor.speed_mhz) && isnan(processor.cache_bytes) && !processor.model[0]);
    assert_true(isinf(probe_cpu_quota(root.text)));
}

static void put_cpu_file(const path *root, int cpu, const char *name, const char *text) {
    char *whole = format_text(CPU "cpu%d/%s", cpu, name);
    put(root, whole, text);
    free(whole);
}

static void put_cpu(const path *root, int cpu, const char *mask, const char *top_khz) {
    const char *files[][2] = {
        {"topology/core_cpus", mask},         {"topology/package_cpus", "3\n"},
        {"topology/core_id", mask},           {"topology/physical_package_id", "0\n"},
        {"cache/index0/level", "1\n"},        {"cache/index0/type", "Data\n"},
        {"cache/index0/size", "32K\n"},       {"cache/index0/shared_cpu_map", mask},
        {"cache/index1/level", "2\n"},        {"cache/index1/type", "Unified\n"},
        {"cache/index1/size", "1024K\n"},     {"cache/index1/shared_cpu_map", "3\n"},
        {"cpufreq/cpuinfo_max_freq", top_khz}};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        put_cpu_file(root, cpu, files[i][0], files[i][1]);
    }
}

static void hwloc_counts_a_shared_cache_once_and_leaves_the_environment(void **state) {
    (void)state;
    path root = scratch_directory();
    put(&root, CPU "online", "0-1\n");
    put(&root, "proc/cpuinfo", "processor\t: 0\nmodel name\t: Chip\ncpu MHz\t: 800\n\n");
    put_cpu(&root, 0, "1\n", "3000000\n");
    put_cpu(&root, 1, "2\n", "4000000\n");
    setenv("HWLOC_COMPONENTS", "a user's", true);

    processor processor = probe_processor(root.text);
    assert_string_equal(processor.model, "Chip");
    assert_near(processor.speed_mhz, 3500);
    assert_near(processor.cache_bytes, (32 + 32 + 1024) * 1024);
    assert_string_equal(getenv("HWLOC_COMPONENTS"), "a user's");
    assert_null(getenv("HWLOC_PLUGINS_PATH"));
    assert_null(getenv("HWLOC_FSROOT"));
}

static void the_tightest_v2_limit_above_the_process_holds(void **state) {
    (void)state;
    path root = scratch_directory();
    put(&root, "proc/meminfo", "MemTotal: 16777216 kB\nMemAvailable: 8388608 kB\n");
    put(&root, "proc/self/cgroup", "0::/lab/node\n");
    put(&root, "proc/self/mountinfo",
        "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n"
        "2 1 0:2 / /sys/fs/cgroup rw shared:9 - cgroup2 cgroup2 rw,nsdelegate\n");
    put(&root, "sys/fs/cgroup/lab/node/memory.max", "max\n");
    put(&root, "sys/fs/cgroup/lab/node/cpu.max", "max 100000\n");
    put(&root, "sys/fs/cgroup/lab/cpu.max", "25000 50000\n");
    put(&root, "sys/fs/cgroup/lab/memory.max", "4294967296\n");
    put(&root, "sys/fs/cgroup/lab/memory.high", "max\n");
    put(&root, "sys/fs/cgroup/lab/memory.current", "3221225472\n");
    put(&root, "sys/fs/cgroup/lab/memory.stat",
        "anon 1\ninactive_file 536870912\nactive_file 536870912\n");

    /* Of 4 GiB, 3 are in use, and 1 of those is cached files: 4 - (3 - 1) = 2. */
    Hydra__V1__Report__Space memory;
    assert_true(probe_memory(root.text, &memory));
    assert_int_equal(memory.total_bytes, 4 * GIB);
    assert_int_equal(memory.available_bytes, 2 * GIB);
    assert_near(probe_cpu_quota(root.text), 0.5);
    assert_int_equal(probe_usable_cpus(root.text), 1);
}

static void v1_limits_hold_in_a_container(void **state) {
    (void)state;
    path root = scratch_directory();
    put(&root, "proc/meminfo", "MemTotal: 16777216 kB\nMemAvailable: 8388608 kB\n");
    put(&root, "proc/self/cgroup", "5:cpuset:/\n4:memory:/box/7\n3:cpu,cpuacct:/box/7\n0::/\n");
    put(&root, "proc/self/mountinfo",
        "1 0 0:1 / /cpuset rw - cgroup cgroup rw,cpuset\n"
        "2 0 0:2 /box/77 /other rw - cgroup cgroup rw,cpu,cpuacct\n"
        "3 0 0:2 /box/7 /cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
        "4 0 0:3 /box/7 /memory rw - cgroup cgroup rw,memory\n");
    put(&root, "cpu/cpu.cfs_quota_us", "150000\n");
    put(&root, "cpu/cpu.cfs_period_us", "100000\n");
    put(&root, "memory/memory.limit_in_bytes", "2147483648\n");
    put(&root, "memory/memory.usage_in_bytes", "1073741824\n");

    Hydra__V1__Report__Space memory;
    assert_true(probe_memory(root.text, &memory));
    assert_int_equal(memory.total_bytes, 2 * GIB);
    assert_int_equal(memory.available_bytes, GIB);
    assert_near(probe_cpu_quota(root.text), 1.5);

    put(&root, "cpu/cpu.cfs_quota_us", "-1\n");
    put(&root, "memory/memory.limit_in_bytes", "9223372036854771712\n");
    assert_true(probe_memory(root.text, &memory));
    assert_int_equal(memory.total_bytes, 16 * GIB);
    assert_int_equal(memory.available_bytes, 8 * GIB);
    assert_true(isinf(probe_cpu_quota(root.text)));
}

static void rates_count_each_byte_once(void **state) {
    (void)state;
    path root = scratch_directory();
    put(&root, "sys/block/sda/device", "");
    put(&root, "sys/class/net/eth0/device", "");
    put(&root, "proc/uptime", "100.00 1\n");
    put(&root, "proc/stat", "cpu  100 0 100 800 0 0 0 0\ncpu0\n");
    put(&root, "sys/block/sda/stat", " 1 0 1000 0 1 0 2000 0\n");
    put(&root, "sys/block/dm-0/stat", " 1 0 1000 0 1 0 2000 0\n");
    put(&root, "proc/net/dev",
        "Inter-| Receive\n    lo: 0 0 0 0 0 0 0 0 0\n  eth0:500 0 0 0 0 0 0 0 700\n"
        "   br0: 0 0 0 0 0 0 0 0 0\n");
    activity activity = {0};
    probe_activity(root.text, &activity);
    assert_true(isnan(activity.busy_percent) && isnan(activity.disk_rates.read) &&
                isnan(activity.network_rates.read));

    /* In 4 s: 100 of 400 ticks busy, 8 and 16 sectors of 512 bytes, and 400 and 800 bytes. */
    put(&root, "proc/uptime", "104.00 1\n");
    put(&root, "proc/stat", "cpu  150 25 125 1000 100 0 0 0\ncpu0\n");
    put(&root, "sys/block/sda/stat", " 2 0 1008 0 2 0 2016 0\n");
    put(&root, "sys/block/dm-0/stat", " 2 0 1008 0 2 0 2016 0\n");
    put(&root, "proc/net/dev",
        "    lo: 9 0 0 0 0 0 0 0 9\n  eth0:900 0 0 0 0 0 0 0 1500\n   br0: 9 0 0 0 0 0 0 0 9\n");
    for (int again = 0; again < 2; again++) {
        probe_activity(root.text, &activity);
        assert_near(activity.busy_percent, 25);
        assert_near(activity.disk_rates.read, 1024);
        assert_near(activity.disk_rates.written, 2048);
        assert_near(activity.network_rates.read, 100);
        assert_near(activity.network_rates.written, 200);
    }

    put(&root, "proc/uptime", "108.00 1\n");
    put(&root, "proc/net/dev", "  eth0:1 0 0 0 0 0 0 0 1\n");
    probe_activity(root.text, &activity);
    assert_true(isnan(activity.network_rates.read));
    assert_near(activity.disk_rates.read, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_kernels_files_are_read),
        cmocka_unit_test(an_arm_server_is_named_by_its_numbers),
        cmocka_unit_test(what_cannot_be_measured_is_absent),
        cmocka_unit_test(hwloc_counts_a_shared_cache_once_and_leaves_the_environment),
        cmocka_unit_test(the_tightest_v2_limit_above_the_process_holds),
        cmocka_unit_test(v1_limits_hold_in_a_container),
        cmocka_unit_test(rates_count_each_byte_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
