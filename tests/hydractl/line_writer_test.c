/* Interleaving nodes' output. */
#include "hydractl/nodes/line_writer.h"
#include "tests/cluster/support.h"

static void add(line_writer *writer, line_source *source, const char *text) {
    line_writer_add(writer, source, (const uint8_t *)text, strlen(text));
}

static void lines_stay_whole_however_they_arrive(void **state) {
    (void)state;
    char *text = NULL;
    size_t size;
    line_writer writer = {.stream = must(open_memstream(&text, &size)), .labels = true};
    line_source a = {.name = "a"};
    line_source b = {.name = "b"};
    add(&writer, &a, "on");
    add(&writer, &b, "two\n\nla");
    add(&writer, &a, "e\n");
    add(&writer, &b, "st");
    line_writer_end(&writer, &b);
    line_writer_end(&writer, &a);
    fclose(writer.stream);
    assert_string_equal(text, "b: two\nb: \na: one\nb: last\n");
    free(text);
}

static void a_line_over_the_limit_is_not_held(void **state) {
    (void)state;
    char *text = NULL;
    size_t size;
    line_writer writer = {.stream = must(open_memstream(&text, &size))};
    line_source source = {.name = "a"};
    static const uint8_t zeros[HELD_LINE_MAX_BYTES / 4];
    for (int i = 0; i < 11; i++) {
        line_writer_add(&writer, &source, zeros, sizeof zeros);
        assert_true(source.held_bytes <= HELD_LINE_MAX_BYTES);
    }
    line_writer_end(&writer, &source);
    fclose(writer.stream);
    assert_int_equal(size, 11 * sizeof zeros);
    free(text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_stay_whole_however_they_arrive),
        cmocka_unit_test(a_line_over_the_limit_is_not_held),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
