/* What the cluster's unit tests share. */
#include "tests/cluster/support.h"

path scratch_directory(void) {
    const char *parent = getenv("TEST_TMPDIR");
    path directory;
    assert_true(hy_path_format(&directory, NULL, "%s/XXXXXX", parent ? parent : "/tmp"));
    assert_non_null(mkdtemp(directory.text));
    return directory;
}

path path_under(const path *directory, const char *name) {
    path result;
    assert_true(hy_path_format(&result, NULL, "%s/%s", directory->text, name));
    return result;
}
