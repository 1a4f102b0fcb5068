/* The checks on a guest's image. */
#include "cluster/program/image.h"

#include <fcntl.h>
#include <unistd.h>

#include "node/guest/runner/machine_files.h"
#include "tests/cluster/support.h"

#define GIB (INT64_C(1) << 30)

static path make_image(const char *settings) {
    path image = scratch_directory();
    assert_true(hy_file_replace(path_under(&image, IMAGE_SETTINGS_FILE).text, settings, NULL));
    assert_true(hy_file_replace(path_under(&image, IMAGE_KERNEL_FILE).text, "\177ELF", NULL));
    assert_true(overlay_create(path_under(&image, IMAGE_QCOW2_DISK_FILE).text, GIB, NULL));
    return image;
}

static void assert_bad_image(path image, const char *reason) {
    hydra_status status;
    assert_false(image_inspect(image.text, &(image_facts){0}, &status));
    assert_contains(status.message, reason);
}

static void an_images_settings_are_read_and_checked(void **state) {
    (void)state;
    path image = make_image("architecture = aarch64\nkernel-arguments = a=1,2\n  b\n");
    image_facts facts;
    assert_true(image_inspect(image.text, &facts, NULL));
    assert_string_equal(facts.architecture, "aarch64");
    assert_string_equal(facts.kernel_arguments, "a=1,2 b");
    assert_true(facts.is_qcow2 && !facts.has_initrd && facts.disk_bytes == GIB);
    assert_bad_image(make_image("# nothing\n"), "needs a line");
    assert_bad_image(make_image("architecture = z80\n"), "image.ini:1: the architecture");
    assert_bad_image(make_image("architecture = x86_64\nkernel = x\n"), "image.ini:2: the keys");
    assert_bad_image(make_image("kernel-arguments = a\033b\n"), "printable");
}

static void an_image_may_refer_to_no_other_file(void **state) {
    (void)state;
    static const struct {
        off_t at;
        uint8_t byte;
    } references[] = {{15, 0x70} /* a backing file */, {79, 4} /* a data file */};
    for (size_t i = 0; i < COUNT_OF(references); i++) {
        path image = make_image("architecture = x86_64\n");
        int disk = open(path_under(&image, IMAGE_QCOW2_DISK_FILE).text, O_WRONLY);
        assert_int_equal(pwrite(disk, "\3", 1, 7), 1);
        assert_int_equal(pwrite(disk, &references[i].byte, 1, references[i].at), 1);
        close(disk);
        assert_bad_image(image, "has a backing file, a data file");
    }
    path image = make_image("architecture = x86_64\n");
    assert_int_equal(symlink(IMAGE_KERNEL_FILE, path_under(&image, IMAGE_INITRD_FILE).text), 0);
    assert_bad_image(image, "\"initrd\" is a link");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_images_settings_are_read_and_checked),
        cmocka_unit_test(an_image_may_refer_to_no_other_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
