/* Making one list of devices from what nvidia-smi, AMD's driver and OpenCL say. */
#include <stdio.h>

#include "node/devices/sources.h"
#include "tests/node/fake_tree.h"

#define GPU HYDRA__V1__DEVICE__KIND__GPU
#define VENDOR_INTEL 0x8086

#define THREE_NVIDIA_GPUS                                                                          \
    "0, GPU-aa11, 00000000:01:00.0, 8192, Slow\n"                                                  \
    "1, GPU-aa22, 00000000:3B:00.0, 24576, Fast, with a comma\n"                                   \
    "2, GPU-bb33, 00000001:C1:00.0, [N/A], Odd\x1b\n"

static int clear_variables(void **state) {
    (void)state;
    return unsetenv(CUDA_VARIABLE) || unsetenv(ROCR_VARIABLE) || unsetenv(HIP_VARIABLE) ||
           unsetenv(ORDINAL_VARIABLE);
}

/* `expected` has each id, with a "+" if it has OpenCL, and a space. */
static void assert_merged(const device_findings *findings, const char *expected) {
    device_list list = device_list_merge(findings);
    char ids[512] = "";
    for (size_t i = 0; i < list.count; i++) {
        snprintf(ids + strlen(ids), sizeof ids - strlen(ids), "%s%s ", list.items[i].id,
                 list.items[i].locator[0] ? "+" : "");
    }
    free(list.items);
    assert_string_equal(ids, expected);
}

static void assert_restricted(const device_findings *findings, const char *variable,
                              const char *value, const char *expected) {
    setenv(variable, value, true);
    assert_merged(findings, expected);
}

/* A CPU, a GPU with a UUID, one that may not be opened, and one without a UUID. */
static device_list two_amd_gpus(void) {
    path root = scratch_directory();
    put(&root, AMD_TOPOLOGY "/0/properties", "cpu_cores_count 8\nsimd_count 0\n");
    put(&root, AMD_TOPOLOGY "/1/properties", /* 768 is 03:00.0, and 2^64 - 2 needs all its bits */
        "simd_count 240\nlocation_id 768\ndomain 0\ndrm_render_minor 128\n"
        "unique_id 18446744073709551614\n");
    put(&root, AMD_TOPOLOGY "/1/mem_banks/0/properties",
        "heap_type 1\nsize_in_bytes 17163091968\n");
    put(&root, AMD_TOPOLOGY "/2/properties", "simd_count 4\ndrm_render_minor 129\nunique_id 5\n");
    put(&root, AMD_TOPOLOGY "/3/properties", /* 0xc1 * 256 + 2 * 8 + 1 */
        "simd_count 144\nlocation_id 49425\ndomain 1\ndrm_render_minor 130\n");
    put(&root, "dev/dri/renderD128", "");
    put(&root, "dev/dri/renderD130", "");
    return read_amd_gpus(root.text);
}

static void nvidia_smis_lines_become_gpus(void **state) {
    (void)state;
    device_list gpus = parse_nvidia_gpus("WARNING: infoROM is corrupted\n" THREE_NVIDIA_GPUS
                                         "3, [Unknown Error], 00000000:05:00.0, 1, Lost\n4, GPU-");
    assert_int_equal(gpus.count, 3);
    assert_string_equal(gpus.items[1].id, "GPU-aa22");
    assert_string_equal(gpus.items[1].name, "Fast, with a comma");
    assert_int_equal(gpus.items[1].memory_bytes, 24LL << 30);
    assert_int_equal(gpus.items[1].address.bus, 0x3b);
    assert_int_equal(gpus.items[2].address.domain, 1);
    assert_int_equal(gpus.items[2].memory_bytes, 0);
    assert_string_equal(gpus.items[2].name, "Odd\\x1b");
    free(gpus.items);
}

static void cudas_variable_is_read_as_its_driver_reads_it(void **state) {
    (void)state;
    device_findings findings = {.nvidia = parse_nvidia_gpus(THREE_NVIDIA_GPUS)};
    assert_merged(&findings, "GPU-aa11 GPU-aa22 GPU-bb33 ");
    assert_restricted(&findings, CUDA_VARIABLE, "", "");
    assert_restricted(&findings, CUDA_VARIABLE, "2, 1", "GPU-bb33 GPU-aa22 ");
    assert_restricted(&findings, CUDA_VARIABLE, "0,2,-1,1", "GPU-aa11 GPU-bb33 ");
    assert_restricted(&findings, CUDA_VARIABLE, "GPU-b,GPU-aa22", "GPU-bb33 GPU-aa22 ");
    assert_restricted(&findings, CUDA_VARIABLE, "GPU-aa,2", ""); /* two start so */
    assert_restricted(&findings, CUDA_VARIABLE, "1,1,0", "GPU-aa22 ");
    assert_restricted(&findings, CUDA_VARIABLE, "3", "");
    assert_restricted(&findings, CUDA_VARIABLE, "NoDevFiles", "");
    free(findings.nvidia.items);
}

static void the_driver_settles_what_an_index_means(void **state) {
    (void)state;
    opencl_device fastest = {
        .kind = GPU, .vendor = VENDOR_NVIDIA, .uuid = "GPU-aa22", .locator = "fast"};
    device_findings findings = {
        .nvidia = parse_nvidia_gpus(THREE_NVIDIA_GPUS), .opencl = &fastest, .opencl_count = 1};
    assert_restricted(&findings, CUDA_VARIABLE, "0", "GPU-aa22+ ");
    assert_restricted(&findings, CUDA_VARIABLE, "", "");
    free(findings.nvidia.items);
}

static void amds_gpus_go_by_uuid_or_else_by_index(void **state) {
    (void)state;
    device_findings findings = {.amd = two_amd_gpus()};
    assert_merged(&findings, "GPU-fffffffffffffffe gpu-0001:c1:02.1 ");
    assert_int_equal(findings.amd.items[0].memory_bytes, 17163091968);
    assert_string_equal(findings.amd.items[0].selector, "GPU-fffffffffffffffe");
    assert_string_equal(findings.amd.items[1].selector, "1");

    assert_restricted(&findings, ROCR_VARIABLE, "", "");
    assert_restricted(&findings, ROCR_VARIABLE, "GPU-XX,0", "");
    assert_restricted(&findings, ROCR_VARIABLE, "GPU-FFFF", "GPU-fffffffffffffffe ");
    assert_restricted(&findings, ROCR_VARIABLE, "1,0", "gpu-0001:c1:02.1 GPU-fffffffffffffffe ");
    /* These count within that. */
    assert_restricted(&findings, ORDINAL_VARIABLE, "1", "GPU-fffffffffffffffe ");
    assert_restricted(&findings, CUDA_VARIABLE, "", "");
    assert_restricted(&findings, HIP_VARIABLE, "0", "gpu-0001:c1:02.1 ");
    free(findings.amd.items);
}

static void a_gpu_seen_in_several_ways_is_one_device(void **state) {
    (void)state;
    const opencl_device seen[] = {
        {.kind = GPU, .vendor = VENDOR_NVIDIA, .uuid = "GPU-aa11", .locator = "by-uuid"},
        {.kind = GPU,
         .vendor = VENDOR_NVIDIA,
         .address = {true, 0, 0x3b, 0, 0},
         .locator = "by-place"},
        {.kind = GPU, .vendor = VENDOR_NVIDIA, .locator = "nameless"},
        {.kind = GPU,
         .vendor = VENDOR_AMD,
         .address = {true, PCI_ANY_DOMAIN, 3, 0, 0},
         .locator = "a"},
        {.kind = GPU,
         .vendor = VENDOR_AMD,
         .address = {true, 0, 3, 0, 0},
         .locator = "second-driver"},
        {.kind = GPU, .vendor = VENDOR_AMD, .locator = "nameless"},
        {.kind = GPU, .vendor = VENDOR_INTEL, .address = {true, 0, 0, 2, 0}, .locator = "intel"},
        {.kind = GPU, .vendor = VENDOR_INTEL, .address = {true, 0, 0, 2, 0}, .locator = "again"},
        {.kind = HYDRA__V1__DEVICE__KIND__CPU, .vendor = VENDOR_AMD, .locator = "1234abcd-0"},
    };
    device_findings findings = {parse_nvidia_gpus(THREE_NVIDIA_GPUS), two_amd_gpus(), seen,
                                COUNT_OF(seen)};
    assert_merged(&findings, "GPU-aa11+ GPU-aa22+ GPU-bb33 GPU-fffffffffffffffe+ gpu-0001:c1:02.1 "
                             "gpu-0000:00:02.0+ cpu-1234abcd-0+ ");

    /* A driver that ignores the variables does not bring a hidden GPU back. */
    setenv(CUDA_VARIABLE, "2", true);
    assert_restricted(&findings, ROCR_VARIABLE, "", "GPU-bb33 gpu-0000:00:02.0+ cpu-1234abcd-0+ ");
    free(findings.nvidia.items);
    free(findings.amd.items);
}

static void without_nvidia_smi_opencl_gives_the_uuid(void **state) {
    (void)state;
    opencl_device seen = {.kind = GPU, .vendor = VENDOR_NVIDIA, .uuid = "GPU-cc", .locator = "c"};
    device_findings findings = {.opencl = &seen, .opencl_count = 1};
    assert_merged(&findings, "GPU-cc+ ");
    assert_restricted(&findings, CUDA_VARIABLE, "", "");
}

static void the_setting_chooses_by_kind_or_id(void **state) {
    (void)state;
    device gpu = {.id = "GPU-aa11"};
    assert_true(device_is_chosen(&gpu, "all"));
    assert_true(device_is_chosen(&gpu, "cpu, gpu"));
    assert_true(device_is_chosen(&gpu, "GPU-aa"));
    assert_false(device_is_chosen(&gpu, "none"));
    assert_false(device_is_chosen(&gpu, "cpu,GPU-aa2"));

    assert_true(device_choice_check("accelerator,gpu-0000:03:00.0", NULL));
    const char *wrong[] = {"", "gpus", "0,1", "cpu,", "none,gpu"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        assert_false(device_choice_check(wrong[i], NULL));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nvidia_smis_lines_become_gpus),
        cmocka_unit_test_setup(cudas_variable_is_read_as_its_driver_reads_it, clear_variables),
        cmocka_unit_test_setup(the_driver_settles_what_an_index_means, clear_variables),
        cmocka_unit_test_setup(amds_gpus_go_by_uuid_or_else_by_index, clear_variables),
        cmocka_unit_test_setup(a_gpu_seen_in_several_ways_is_one_device, clear_variables),
        cmocka_unit_test_setup(without_nvidia_smi_opencl_gives_the_uuid, clear_variables),
        cmocka_unit_test(the_setting_chooses_by_kind_or_id),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
