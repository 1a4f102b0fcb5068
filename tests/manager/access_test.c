/* The access table, the authority, and the addresses that go into tokens. */
#include <openssl/x509v3.h>
#include <time.h>

#include "manager/access.h"
#include "manager/addresses.h"
#include "tests/cluster/support.h"

#define DAY_SECONDS (24L * 60 * 60)

static void a_method_missing_from_the_table_is_refused_to_an_administrator(void **state) {
    (void)state;
    credential administrator = {.kind = HYDRA__V1__CREDENTIAL__KIND__TOKEN,
                                .role = HYDRA__V1__ROLE__ROLE_ADMINISTRATOR};
    hydra_status status;
    assert_true(access_allows("hydra.v1.Management/Exec", &administrator, &status));
    assert_false(access_allows("hydra.v1.Management/Exec2", &administrator, &status));
    assert_int_equal(status.code, HYDRA_PERMISSION_DENIED);
}

static void an_unknown_role_may_call_nothing(void **state) {
    (void)state;
    credential stranger = {.kind = HYDRA__V1__CREDENTIAL__KIND__TOKEN, .role = 99};
    assert_false(access_allows("hydra.v1.Monitoring/GetStatus", &stranger, NULL));
}

static authority make_authority(void) {
    path directory = scratch_directory();
    path file = path_under(&directory, AUTHORITY_FILE);
    authority authority;
    assert_true(authority_create(file.text, NULL));
    assert_true(authority_load(&authority, file.text, NULL));
    return authority;
}

static bool verifies(const authority *authority, const char *pem, int purpose) {
    X509 *certificate = certificate_from_pem(pem, NULL);
    X509_STORE *trusted = X509_STORE_new();
    X509_STORE_CTX *context = X509_STORE_CTX_new();
    X509_STORE_add_cert(trusted, authority->certificate);
    X509_STORE_CTX_init(context, trusted, certificate, NULL);
    X509_STORE_CTX_set_purpose(context, purpose);
    X509_STORE_CTX_set_flags(context, X509_V_FLAG_X509_STRICT);
    bool ok = X509_verify_cert(context) == 1;
    X509_STORE_CTX_free(context);
    X509_STORE_free(trusted);
    X509_free(certificate);
    return ok;
}

static void a_nodes_certificate_cannot_serve_and_falls_due(void **state) {
    (void)state;
    authority own = make_authority();
    authority other = make_authority();
    EVP_PKEY *key = key_generate(NULL);
    char *pem = authority_issue(&own, key, "node-1", FOR_CLIENT, NULL);
    assert_true(verifies(&own, pem, X509_PURPOSE_SSL_CLIENT));
    assert_false(verifies(&own, pem, X509_PURPOSE_SSL_SERVER));
    assert_false(verifies(&other, pem, X509_PURPOSE_SSL_CLIENT));

    time_t now = time(NULL);
    assert_false(certificate_needs_renewal(pem, now + 59 * DAY_SECONDS));
    assert_true(certificate_needs_renewal(pem, now + 61 * DAY_SECONDS));
    assert_true(certificate_needs_renewal(pem, now - 2 * DAY_SECONDS));
    free(pem);
    EVP_PKEY_free(key);
    authority_free(&own);
    authority_free(&other);
}

static void only_a_signed_request_for_a_p256_key_is_taken(void **state) {
    (void)state;
    EVP_PKEY *keys[] = {key_generate(NULL), EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-384")};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        char *request = signing_request_create(keys[i], NULL);
        EVP_PKEY *taken = signing_request_verify(request, NULL);
        assert_int_equal(taken && EVP_PKEY_eq(taken, keys[i]) == 1, i == 0);

        char *in_signature = strstr(request, "\n-----END") - 10;
        in_signature -= *in_signature == '\n';
        *in_signature = *in_signature == 'A' ? 'B' : 'A';
        assert_null(signing_request_verify(request, NULL));
        EVP_PKEY_free(taken);
        EVP_PKEY_free(keys[i]);
        free(request);
    }
}

static void only_a_wildcard_address_is_rewritten(void **state) {
    (void)state;
    char address[TOKEN_ADDRESSES_SIZE];
    address_for_this_machine("[::]:7400", address);
    assert_string_equal(address, "127.0.0.1:7400");
    addresses_for_others("[::1]:7400", address);
    assert_string_equal(address, "[::1]:7400");
    assert_true(address_is_local("127.0.0.1:0"));
    assert_false(address_is_local(":7400"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_method_missing_from_the_table_is_refused_to_an_administrator),
        cmocka_unit_test(an_unknown_role_may_call_nothing),
        cmocka_unit_test(a_nodes_certificate_cannot_serve_and_falls_due),
        cmocka_unit_test(only_a_signed_request_for_a_p256_key_is_taken),
        cmocka_unit_test(only_a_wildcard_address_is_rewritten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
