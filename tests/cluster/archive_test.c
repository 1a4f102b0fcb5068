/* Packing and unpacking archives, and what a unit and a list of inputs hold. */
#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <unistd.h>

#include "cluster/archive/contents.h"
#include "cluster/archive/ignore.h"
#include "cluster/archive/unpack.h"
#include "tests/cluster/support.h"

static void put_file(const path *root, const char *name, const char *text) {
    path file = path_under(root, name);
    *strrchr(file.text, '/') = '\0';
    assert_true(hy_directory_create(file.text, NULL));
    assert_true(hy_file_replace(path_under(root, name).text, text, NULL));
}

static void assert_file(const path *root, const char *name, const char *expected) {
    char *text = hy_file_read(path_under(root, name).text, NULL);
    assert_non_null(text);
    assert_string_equal(text, expected);
    free(text);
}

static bool exists(const path *root, const char *name) {
    struct stat facts;
    return lstat(path_under(root, name).text, &facts) == 0;
}

static bool hash_piece(const void *data, size_t size_bytes, void *hasher, hydra_status *status) {
    return hy_hasher_add(hasher, data, size_bytes, status);
}

static hydra_digest digest_of_unit(const char *location) {
    unit_source unit;
    hasher hasher = {0};
    hydra_digest digest;
    assert_true(hy_unit_open(&unit, location, NULL));
    assert_true(
        hy_pack(hy_fill_with_unit, &unit, PACK_TO_KEEP, (archive_sink){hash_piece, &hasher}, NULL));
    assert_true(hy_hasher_finish(&hasher, &digest, NULL));
    hy_unit_close(&unit);
    return digest;
}

/* Returns a descriptor at the archive's start, or -1. */
static int pack_to_file(archive_filler *fill, const void *context, hydra_status *status) {
    path scratch = scratch_directory();
    int fd = open(path_under(&scratch, "archive").text, O_RDWR | O_CREAT, S_IRWXU);
    if (!hy_pack(fill, context, PACK_TO_KEEP, hy_descriptor_sink(&fd), status)) {
        close(fd);
        return -1;
    }
    lseek(fd, 0, SEEK_SET);
    return fd;
}

static path round_trip(archive_filler *fill, const void *context) {
    path result = scratch_directory();
    int fd = pack_to_file(fill, context, NULL);
    assert_true(hydra_archive_unpack(fd, result.text, NULL));
    close(fd);
    return result;
}

static path unpacked_unit(const char *location) {
    unit_source unit;
    assert_true(hy_unit_open(&unit, location, NULL));
    path result = round_trip(hy_fill_with_unit, &unit);
    hy_unit_close(&unit);
    return result;
}

/* ---- Archives as other tools write them ---- */

enum {
    HARD_LINK = 1
};

typedef struct member {
    const char *name;
    mode_t type;
    const char *text; /* its contents, or a link's target */
} member;

static void write_member(struct archive *writer, const member *member) {
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, member->name);
    archive_entry_set_mode(entry, (member->type == HARD_LINK ? S_IFREG : member->type) | 04750);
    archive_entry_set_size(entry, member->type == S_IFREG ? (int64_t)strlen(member->text) : 0);
    if (member->type == S_IFLNK) {
        archive_entry_set_symlink(entry, member->text);
    } else if (member->type == HARD_LINK) {
        archive_entry_set_hardlink(entry, member->text);
    }
    assert_int_equal(archive_write_header(writer, entry), ARCHIVE_OK);
    if (member->type == S_IFREG) {
        archive_write_data(writer, member->text, strlen(member->text));
    }
    archive_entry_free(entry);
}

static path write_foreign(int format, int filter, const member *members) {
    path scratch = scratch_directory();
    path file = path_under(&scratch, "unit");
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    struct archive *writer = archive_write_new();
    assert_int_equal(archive_write_set_format(writer, format), ARCHIVE_OK);
    assert_int_equal(filter == ARCHIVE_FILTER_ZSTD ? archive_write_add_filter_zstd(writer)
                                                   : archive_write_add_filter(writer, filter),
                     ARCHIVE_OK);
    assert_int_equal(archive_write_open_filename(writer, file.text), ARCHIVE_OK);
    for (; members->name; members++) {
        write_member(writer, members);
    }
    archive_write_free(writer);
    setlocale(LC_CTYPE, "C");
    return file;
}

static bool unpack_members(const member *members, const path *into, hydra_status *status) {
    path file = write_foreign(ARCHIVE_FORMAT_TAR_GNUTAR, ARCHIVE_FILTER_ZSTD, members);
    int fd = open(file.text, O_RDONLY);
    bool ok = hydra_archive_unpack(fd, into->text, status);
    close(fd);
    return ok;
}

/* ---- Tests ---- */

static void the_same_tree_has_the_same_digest(void **state) {
    (void)state;
    path first = scratch_directory();
    path second = scratch_directory();
    const char *names[] = {"b", "a/x", "a.b", "c"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        put_file(&first, names[i], "text");
        put_file(&second, names[COUNT_OF(names) - 1 - i], "text");
    }
    utimensat(AT_FDCWD, path_under(&second, "b").text, (struct timespec[2]){0}, 0);
    put_file(&second, ".git/HEAD", "");
    hydra_digest digest = digest_of_unit(first.text);
    assert_true(hy_digest_text_check(digest.text, NULL));
    assert_string_equal(digest.text, digest_of_unit(second.text).text);

    chmod(path_under(&second, "b").text, S_IRWXU);
    assert_string_not_equal(digest.text, digest_of_unit(second.text).text);
}

static void ignore_rules_are_those_of_git(void **state) {
    (void)state;
    path unit = scratch_directory();
    put_file(&unit, ".hydraignore",
             "\xef\xbb\xbf*.o\r\n# note\r\n\r\n!keep.o  \r\nbuild/\n/top\ndocs/**/draft\n!\n/\n"
             "cache/**\n\\#odd");
    file_names rules = {0};
    assert_true(hy_ignore_read(&rules, unit.text, NULL));
    const char *ignored[] = {"a.o",  "x/y/a.o",  "top",  "docs/draft", "docs/a/b/draft",
                             ".git", "sub/.git", "#odd", "cache/a/b"};
    const char *kept[] = {"keep.o", "a.oo",  "build",      "x/top",
                          "# note", "cache", ".gitignore", "x/docs/draft"};
    for (size_t i = 0; i < COUNT_OF(ignored); i++) {
        assert_true(hy_ignore_matches(&rules, ignored[i], false));
    }
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        assert_false(hy_ignore_matches(&rules, kept[i], false));
    }
    assert_true(hy_ignore_matches(&rules, "x/build", true));
    hy_names_free(&rules);
}

static void a_unit_may_be_any_usual_archive(void **state) {
    (void)state;
    const int kinds[][2] = {
        {ARCHIVE_FORMAT_TAR_GNUTAR, ARCHIVE_FILTER_NONE},
        {ARCHIVE_FORMAT_TAR_PAX_INTERCHANGE, ARCHIVE_FILTER_GZIP},
        {ARCHIVE_FORMAT_TAR_USTAR, ARCHIVE_FILTER_ZSTD},
        {ARCHIVE_FORMAT_TAR_GNUTAR, ARCHIVE_FILTER_XZ},
        {ARCHIVE_FORMAT_TAR_GNUTAR, ARCHIVE_FILTER_BZIP2},
        {ARCHIVE_FORMAT_ZIP, ARCHIVE_FILTER_NONE},
    };
    const member members[] = {
        {"./top-1.0/caf\xc3\xa9", S_IFREG, "text"}, {"top-1.0/link", S_IFLNK, "caf\xc3\xa9"},
        {"top-1.0/.hydraignore", S_IFREG, "*.o"},   {"top-1.0/a.o", S_IFREG, ""},
        {"__MACOSX/._top-1.0", S_IFREG, ""},        {0},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        path unit = unpacked_unit(write_foreign(kinds[i][0], kinds[i][1], members).text);
        assert_file(&unit, "link", "text");
        assert_false(exists(&unit, "a.o"));
        struct stat facts;
        assert_int_equal(lstat(path_under(&unit, "caf\xc3\xa9").text, &facts), 0);
        assert_int_equal(facts.st_mode, S_IFREG | 0750);
    }
}

static void what_is_no_unit_is_named(void **state) {
    (void)state;
    path root = scratch_directory();
    put_file(&root, "main.c", "int main(void) {}\n");
    unit_source unit;
    hydra_status status;
    assert_false(hy_unit_open(&unit, path_under(&root, "main.c").text, &status));
    assert_contains(status.message, "main.c: it is not a directory, a tar file or a zip file");
    hy_unit_close(&unit);

    assert_int_equal(mkfifo(path_under(&root, "pipe").text, S_IRWXU), 0);
    assert_true(hy_unit_open(&unit, root.text, NULL));
    assert_int_equal(pack_to_file(hy_fill_with_unit, &unit, &status), -1);
    assert_contains(status.message, "pipe or a device (list it in .hydraignore)");
    hy_unit_close(&unit);
}

static void no_entry_lands_outside(void **state) {
    (void)state;
    path outside = scratch_directory();
    put_file(&outside, "file", "safe");
    path file = path_under(&outside, "file");
    const member refused[][4] = {
        {{"../file", S_IFREG, "x"}},
        {{"a/../../file", S_IFREG, "x"}},
        {{file.text, S_IFREG, "x"}},
        {{"link", S_IFLNK, outside.text}, {"link/file", S_IFREG, "x"}},
        {{"link", S_IFLNK, outside.text}, {"link", S_IFDIR, NULL}},
        {{"link", S_IFLNK, outside.text}, {"hard", HARD_LINK, "link/file"}},
        {{"hard", HARD_LINK, "../file"}},
        {{"hard", HARD_LINK, file.text}},
        {{"pipe", S_IFIFO, NULL}},
    };
    path inside = path_under(&outside, "inside");
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        hydra_status status;
        assert_true(hy_directory_create(inside.text, NULL));
        assert_false(unpack_members(refused[i], &inside, &status));
        assert_int_equal(status.code, HYDRA_INVALID_ARGUMENT);
        hy_tree_remove(inside.text);
        assert_false(exists(&outside, "inside"));
    }
    const member replacing[] = {
        {"link", S_IFLNK, file.text}, {"link", S_IFREG, "own"}, {"hard", HARD_LINK, "link"}, {0}};
    inside = scratch_directory();
    assert_true(unpack_members(replacing, &inside, NULL));
    assert_file(&inside, "hard", "own");
    assert_file(&outside, "file", "safe");
}

static void every_cut_and_every_changed_byte_is_noticed(void **state) {
    (void)state;
    path source = scratch_directory();
    put_file(&source, "file", "some contents that matter");
    input_list list = {&(hydra_input){source.text, "tree"}, 1};
    int fd = pack_to_file(hy_fill_with_inputs, &list, NULL);
    uint8_t whole[1024];
    ssize_t size = read(fd, whole, sizeof whole);
    assert_in_range(size, 1, sizeof whole - 1);
    for (ssize_t at = 0; at < size; at++) {
        path into = scratch_directory();
        assert_int_equal(ftruncate(fd, at), 0);
        lseek(fd, 0, SEEK_SET);
        assert_false(hydra_archive_unpack(fd, into.text, NULL));

        assert_int_equal(pwrite(fd, whole, (size_t)size, 0), size);
        assert_int_equal(pwrite(fd, &(uint8_t){whole[at] ^ 1}, 1, at), 1);
        lseek(fd, 0, SEEK_SET);
        if (hydra_archive_unpack(fd, into.text, NULL)) {
            assert_file(&into, "tree/file", "some contents that matter");
        }
        assert_int_equal(pwrite(fd, whole, (size_t)size, 0), size);
    }
    close(fd);
}

static void inputs_keep_a_relative_path_and_otherwise_their_last_name(void **state) {
    (void)state;
    path root = scratch_directory();
    put_file(&root, "here/data/a", "a");
    put_file(&root, "here/b", "other b");
    put_file(&root, "b", "b");
    put_file(&root, "tree/c", "c");
    assert_int_equal(chdir(path_under(&root, "here").text), 0);
    assert_int_equal(symlink("data/a", "link"), 0);
    path tree = path_under(&root, "tree/");
    hydra_input inputs[] = {{"./data/a", NULL}, {"../b", NULL},   {tree.text, NULL},
                            {"link", "x/y"},    {"data/a", NULL}, {"b", NULL}};
    path result = round_trip(hy_fill_with_inputs, &(input_list){inputs, COUNT_OF(inputs) - 1});
    assert_file(&result, "data/a", "a");
    assert_file(&result, "b", "b");
    assert_file(&result, "tree/c", "c");
    assert_file(&result, "x/y", "a");

    hydra_status status;
    input_list clashing = {inputs, COUNT_OF(inputs)};
    assert_int_equal(pack_to_file(hy_fill_with_inputs, &clashing, &status), -1);
    assert_contains(status.message, "../b and b would both be \"b\"");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_same_tree_has_the_same_digest),
        cmocka_unit_test(ignore_rules_are_those_of_git),
        cmocka_unit_test(a_unit_may_be_any_usual_archive),
        cmocka_unit_test(what_is_no_unit_is_named),
        cmocka_unit_test(no_entry_lands_outside),
        cmocka_unit_test(every_cut_and_every_changed_byte_is_noticed),
        cmocka_unit_test(inputs_keep_a_relative_path_and_otherwise_their_last_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
