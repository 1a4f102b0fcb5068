/* Finding out whether a cgroup is delegated, on made-up trees. Real ones are for system tests. */
#include <stdio.h>
#include <unistd.h>

#include "node/probes/kernel_files.h"
#include "node/slots/cgroup.h"
#include "tests/node/fake_tree.h"

#define V2_MOUNT "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
#define SERVICE "sys/fs/cgroup/system.slice/hydra.service"

static void assert_file(const path *root, const char *name, const char *expected) {
    char *text = kernel_file_read(path_under(root, name).text, "");
    assert_string_equal(text, expected);
    free(text);
}

static path service_in_v2(const char *controllers, const char *other_members) {
    path root = scratch_directory();
    char *members = format_text("%d\n%s", (int)getpid(), other_members);
    put(&root, "proc/self/cgroup", "0::/system.slice/hydra.service\n");
    put(&root, "proc/self/mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n" V2_MOUNT);
    put(&root, SERVICE "/cgroup.controllers", controllers);
    put(&root, SERVICE "/cgroup.subtree_control", "");
    put(&root, SERVICE "/cgroup.procs", members);
    put(&root, SERVICE "/hydra-node/cgroup.procs", "");
    free(members);
    return root;
}

static void assert_polls(const path *root, const char *reason) {
    memory_limits limits;
    hydra_status status;
    assert_false(cgroups_prepare(&limits, root->text, "owner", &status));
    assert_contains(status.message, reason);
    assert_int_equal(limits.method, LIMITS_BY_POLLING);
    assert_null(limits.cgroup_prefix);
}

static void alone_in_v2_it_moves_to_a_leaf_and_passes_the_controller_on(void **state) {
    (void)state;
    path root = service_in_v2("cpu memory pids\n", "");
    memory_limits limits;
    assert_true(cgroups_prepare(&limits, root.text, "owner", NULL));
    assert_int_equal(limits.method, LIMITS_BY_CGROUP_V2);
    assert_contains(limits.cgroup_prefix, SERVICE "/hydra-");
    assert_file(&root, SERVICE "/hydra-node/cgroup.procs", "0");
    assert_file(&root, SERVICE "/cgroup.subtree_control", "+memory");
    free(limits.cgroup_prefix);
}

static void a_v2_cgroup_that_is_not_its_own_is_left_alone(void **state) {
    (void)state;
    path shared = service_in_v2("memory\n", "1\n");
    assert_polls(&shared, "other processes share");
    assert_file(&shared, SERVICE "/cgroup.subtree_control", "");
    assert_file(&shared, SERVICE "/hydra-node/cgroup.procs", "");

    path bare = service_in_v2("cpu pids\n", "");
    assert_polls(&bare, "has no memory controller");
    path empty = scratch_directory();
    assert_polls(&empty, "no cgroups are mounted");
}

static void v1_is_found_in_a_container_and_only_its_own_leftovers_go(void **state) {
    (void)state;
    path root = scratch_directory();
    put(&root, "proc/self/cgroup", "0::/\n5:cpu:/box\n4:blkio,memory:/box/inner\n");
    put(&root, "proc/self/mountinfo",
        V2_MOUNT "31 23 0:27 /box /cg/cpu rw - cgroup cgroup rw,cpu\n"
                 "32 23 0:28 /bo /cg/wrong rw - cgroup cgroup rw,blkio,memory\n"
                 "33 23 0:28 /box /cg/memory rw - cgroup cgroup rw,blkio,memory\n");
    put(&root, "cg/memory/inner/tasks", "");
    memory_limits owners[2];
    path leftovers[2];
    for (size_t i = 0; i < COUNT_OF(owners); i++) {
        assert_true(cgroups_prepare(&owners[i], root.text, i == 0 ? "one" : "other", NULL));
        assert_int_equal(owners[i].method, LIMITS_BY_CGROUP_V1);
        assert_contains(owners[i].cgroup_prefix, "/cg/memory/inner/hydra-");
        assert_true(hy_path_format(&leftovers[i], NULL, "%s77", owners[i].cgroup_prefix));
        assert_true(hy_directory_create(leftovers[i].text, NULL));
        free(owners[i].cgroup_prefix);
    }
    assert_true(cgroups_prepare(&owners[0], root.text, "one", NULL));
    free(owners[0].cgroup_prefix);
    assert_int_not_equal(access(leftovers[0].text, F_OK), 0);
    assert_int_equal(access(leftovers[1].text, F_OK), 0);
}

static void v2_blames_the_limit_only_for_its_own_kills(void **state) {
    (void)state;
    path directory = scratch_directory();
    cgroup task = {.directory = directory.text};
    put(&directory, "memory.stat", "anon_thp 1\nanon 4096\nfile 900000\nshmem 8192\n");
    assert_int_equal(cgroup_used_bytes(&task), 4096 + 8192);
    put(&directory, "memory.events", "low 0\nhigh 0\nmax 55\noom 0\noom_kill 1\n");
    assert_false(cgroup_ran_out(&task));
    put(&directory, "memory.events", "low 0\nhigh 0\nmax 55\noom 1\noom_kill 1\n");
    assert_true(cgroup_ran_out(&task));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(alone_in_v2_it_moves_to_a_leaf_and_passes_the_controller_on),
        cmocka_unit_test(a_v2_cgroup_that_is_not_its_own_is_left_alone),
        cmocka_unit_test(v1_is_found_in_a_container_and_only_its_own_leftovers_go),
        cmocka_unit_test(v2_blames_the_limit_only_for_its_own_kills),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
