/* Tokens, and the choice among them. */
#include <sys/stat.h>

#include "cluster/connect.h"
#include "tests/cluster/support.h"

static token make_token(int64_t id) {
    token token = {.cluster_id = "0123456789abcdef",
                   .role = HYDRA__V1__ROLE__ROLE_USER,
                   .credential_id = id,
                   .addresses = "127.0.0.1:7400,[::1]:7400"};
    memset(token.secret, 0xfb, SECRET_BYTES);
    memset(token.authority_fingerprint.bytes, 0xff, DIGEST_BYTES);
    return token;
}

static void tokens_of_every_length_survive_as_text(void **state) {
    (void)state;
    for (size_t length = 0; length < TOKEN_ADDRESSES_SIZE; length++) {
        token original = make_token(INT64_MAX);
        memset(original.addresses, 'a', length);
        original.addresses[length] = '\0';
        original.advertised = length % 2;
        char text[TOKEN_TEXT_SIZE];
        assert_true(hy_token_format(&original, text, NULL));
        assert_null(strpbrk(text, "+/= "));

        token parsed;
        assert_true(hy_token_parse(&parsed, text, NULL));
        assert_string_equal(parsed.cluster_id, original.cluster_id);
        assert_string_equal(parsed.addresses, original.addresses);
        assert_memory_equal(parsed.secret, original.secret, SECRET_BYTES);
        assert_true(
            hy_digest_equal(&parsed.authority_fingerprint, &original.authority_fingerprint));
        assert_int_equal(parsed.credential_id, original.credential_id);
        assert_int_equal(parsed.role, original.role);
        assert_int_equal(parsed.advertised, original.advertised);
    }
}

static void a_cut_or_mistyped_token_is_refused_without_being_quoted(void **state) {
    (void)state;
    token token = make_token(1);
    char text[TOKEN_TEXT_SIZE];
    assert_true(hy_token_format(&token, text, NULL));
    /* The last character may hold bits that are only padding. */
    for (size_t i = strlen("hydra1_"); i + 1 < strlen(text); i++) {
        char *changed = copy_text(text);
        hydra_status status;
        changed[i] = text[i] == 'A' ? 'B' : 'A';
        assert_false(hy_token_parse(&token, changed, &status));
        changed[i] = '\0';
        assert_false(hy_token_parse(&token, changed, &status));
        assert_string_equal(status.message,
                            "the token is cut short or damaged: copy all of it again");
        free(changed);
    }
}

static void a_token_given_as_a_files_name_is_not_quoted(void **state) {
    (void)state;
    token token = make_token(1);
    char text[TOKEN_TEXT_SIZE];
    assert_true(hy_token_format(&token, text, NULL));
    hydra_status status;
    assert_false(hy_token_read(&token, text, &status));
    assert_contains(status.message, "put it in a file");
    assert_null(strstr(status.message, "hydra1_"));
}

static void an_editors_additions_are_ignored(void **state) {
    (void)state;
    token token = make_token(7);
    char text[TOKEN_TEXT_SIZE];
    assert_true(hy_token_format(&token, text, NULL));
    char *saved = format_text("\xef\xbb\xbf %s\r\n\r\n", text);
    token.credential_id = 0;
    assert_true(hy_token_parse(&token, saved, NULL));
    assert_int_equal(token.credential_id, 7);
    free(saved);
}

static void write_token(const path *home, const char *name, int64_t id) {
    token token = make_token(id);
    path file = path_under(home, name);
    assert_true(hy_token_write(&token, file.text, NULL));
    struct stat found;
    assert_int_equal(stat(file.text, &found), 0);
    assert_int_equal(found.st_mode & 0777, 0600);
}

static int64_t current_id(const char *token_file) {
    token token = {0};
    hy_current_token(&(hydra_cluster_options){.token_file = token_file}, &token, NULL);
    return token.credential_id;
}

static void each_source_of_a_token_outranks_the_last(void **state) {
    (void)state;
    path home = scratch_directory();
    setenv("HYDRA_HOME", home.text, true);
    unsetenv("HYDRA_TOKEN");
    hydra_status status;
    assert_null(hydra_cluster_connect(NULL, &status));
    assert_contains(status.message, "hydractl up");

    assert_true(hy_directory_create(path_under(&home, MANAGER_DIRECTORY).text, NULL));
    write_token(&home, ADMINISTRATOR_TOKEN_FILE, 1);
    assert_int_equal(current_id(NULL), 1);
    write_token(&home, LOGIN_TOKEN_FILE, 2);
    assert_int_equal(current_id(NULL), 2);

    token token = make_token(3);
    char text[TOKEN_TEXT_SIZE];
    assert_true(hy_token_format(&token, text, NULL));
    setenv("HYDRA_TOKEN", text, true);
    assert_int_equal(current_id(NULL), 3);
    write_token(&home, "chosen", 4);
    assert_int_equal(current_id(path_under(&home, "chosen").text), 4);
    assert_int_equal(current_id(path_under(&home, "missing").text), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tokens_of_every_length_survive_as_text),
        cmocka_unit_test(a_cut_or_mistyped_token_is_refused_without_being_quoted),
        cmocka_unit_test(a_token_given_as_a_files_name_is_not_quoted),
        cmocka_unit_test(an_editors_additions_are_ignored),
        cmocka_unit_test(each_source_of_a_token_outranks_the_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
