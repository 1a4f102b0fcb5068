/* The parts of a sandbox that need none to be made. */
#include <unistd.h>

#include "node/sandbox/device_files.h"
#include "node/sandbox/places.h"
#include "tests/node/fake_tree.h"

static void assert_files(file_names *files, const char *expected) {
    char joined[256] = "";
    for (size_t i = 0; i < files->count; i++) {
        size_t length = strlen(joined);
        snprintf(joined + length, sizeof joined - length, "%s ", files->names[i]);
    }
    assert_string_equal(joined, expected);
    hy_names_free(files);
}

static device device_on_bus(uint32_t vendor, uint32_t domain, uint32_t bus) {
    return (device){.vendor = vendor, .address = {.is_known = true, .domain = domain, .bus = bus}};
}

static void an_nvidia_gpu_brings_its_own_minor_number(void **state) {
    (void)state;
    path root = scratch_directory();
    put(&root, "proc/driver/nvidia/gpus/0000:01:00.0/information", "Device Minor: \t 0\n");
    put(&root, "proc/driver/nvidia/gpus/0000:02:00.0/information", "Device Minor: \t 1\n");
    put(&root, "proc/driver/nvidia/gpus/0000:3b:00.0/information", "IRQ: 9\nDevice Minor: \t 7\n");
    device given[] = {device_on_bus(VENDOR_NVIDIA, 0, 0x3b),
                      device_on_bus(VENDOR_NVIDIA, PCI_ANY_DOMAIN, 1)};
    file_names files = {0};
    device_files_add(&files, &given[0], root.text);
    device_files_add(&files, &given[1], root.text);
    assert_files(&files,
                 "/dev/nvidia7 /dev/nvidiactl /dev/nvidia-uvm /dev/nvidia-uvm-tools /dev/nvidia0 ");
}

static void other_gpus_bring_their_render_nodes(void **state) {
    (void)state;
    path root = scratch_directory();
    put(&root, "sys/bus/pci/devices/0000:c0:00.0/drm/renderD129/dev", "");
    put(&root, "sys/bus/pci/devices/0001:c0:00.0/drm/renderD130/dev", "");
    device amd = device_on_bus(VENDOR_AMD, 1, 0xc0);
    device ambiguous = device_on_bus(0, PCI_ANY_DOMAIN, 0xc0);
    file_names files = {0};
    device_files_add(&files, &ambiguous, root.text);
    device_files_add(&files, &(device){0}, root.text);
    device_files_add(&files, &amd, root.text);
    assert_files(&files, "/dev/dri/renderD130 /dev/kfd ");
}

static void a_path_depends_on_each_directory_that_its_links_pass(void **state) {
    (void)state;
    path scratch = scratch_directory();
    path root;
    assert_non_null(realpath(scratch.text, root.text));
    put(&root, "open/inner/file", "");
    put(&root, "opened/file", "");
    assert_int_equal(symlink("../opened", path_under(&root, "open/out").text), 0);
    assert_int_equal(symlink("open/out", path_under(&root, "through").text), 0);
    assert_int_equal(symlink("loop", path_under(&root, "loop").text), 0);
    path open = path_under(&root, "open");

    assert_false(path_depends_on(open.text, open.text, false));
    assert_false(path_depends_on(path_under(&root, "opened/file").text, open.text, false));
    assert_true(path_depends_on(path_under(&root, "open/absent").text, open.text, false));
    assert_false(path_depends_on(path_under(&root, "open/inner/file").text, open.text, true));
    assert_true(path_depends_on(path_under(&root, "through/file").text, open.text, true));
    assert_true(path_depends_on(path_under(&root, "loop").text, open.text, true));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_nvidia_gpu_brings_its_own_minor_number),
        cmocka_unit_test(other_gpus_bring_their_render_nodes),
        cmocka_unit_test(a_path_depends_on_each_directory_that_its_links_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
