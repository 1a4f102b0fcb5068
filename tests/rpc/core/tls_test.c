/* TLS and mutual TLS. */
#include <stdio.h>
#include <unistd.h>

#include "tests/rpc/core/certificates.h"
#include "tests/rpc/core/rig.h"

static identity authority;
static identity other_authority;
static identity server_identity;
static identity client_identity;

static int make_identities(void **state) {
    (void)state;
    authority = make_identity(NULL, "DNS:authority", 1);
    other_authority = make_identity(NULL, "DNS:authority", 1);
    server_identity = make_identity(&authority, "DNS:server.example,IP:127.0.0.1", 1);
    client_identity = make_identity(&authority, "DNS:node7", 1);
    return 0;
}

static hydra_tls *make_tls(const identity *own, hydra_tls_options options) {
    options.certificate_pem = own ? own->certificate : NULL;
    options.key_pem = own ? own->key : NULL;
    hydra_tls *tls = hydra_tls_create(&options, NULL);
    require(tls);
    return tls;
}

static void serve_as(const identity *own, hydra_tls_options options) {
    hydra_tls *tls = make_tls(own, options);
    start_rig(&(hydra_server_options){.tls = tls}, NULL);
    hydra_tls_destroy(tls);
}

static hydra_status call_as(const identity *own, hydra_tls_options options) {
    hydra_tls *tls = make_tls(own, options);
    hydra_channel_destroy(channel);
    channel = open_channel(&(hydra_channel_options){.tls = tls});
    hydra_tls_destroy(tls);
    return echo(channel, 10);
}

#define TRUSTING(...) ((hydra_tls_options){.authority_pem = authority.certificate, __VA_ARGS__})
#define TRUSTING_ONLY ((hydra_tls_options){.authority_pem = authority.certificate})
#define PINNING(identity) ((hydra_tls_options){.authority_fingerprint = (identity).fingerprint})
#define NO_OPTIONS ((hydra_tls_options){0})

#define assert_call(own, options, code, text)                                                      \
    do {                                                                                           \
        hydra_status result = call_as(own, options);                                               \
        assert_status(result, code, text);                                                         \
    } while (0)

static const hydra_peer *peer_seen_by_server(void) {
    static ending endings[4];
    size_t index = probe.parked_count;
    start_parking(channel, NULL, &endings[index]);
    wait_until(probe.parked_count > index);
    return hydra_call_peer(probe.parked[index]);
}

static void large_messages_cross_tls(void **state) {
    (void)state;
    serve_as(&server_identity, NO_OPTIONS);
    assert_call(NULL, TRUSTING_ONLY, HYDRA_OK, "");
    hydra_status status = echo(channel, 12 * MIB);
    assert_status(status, HYDRA_OK, "");
    const hydra_peer *peer = peer_seen_by_server();
    assert_true(peer->encrypted);
    assert_null(peer->name);
}

static void the_servers_name_and_authority_are_verified(void **state) {
    (void)state;
    serve_as(&server_identity, NO_OPTIONS);
    assert_call(NULL, TRUSTING(.peer_name = "server.example"), HYDRA_OK, "");
    assert_call(NULL, TRUSTING(.peer_name = "other.example"), HYDRA_UNAVAILABLE,
                "not for the name \"other.example\"");
    assert_call(NULL, NO_OPTIONS, HYDRA_UNAVAILABLE, "not trusted");
    assert_call(NULL, (hydra_tls_options){.authority_pem = other_authority.certificate},
                HYDRA_UNAVAILABLE, "not trusted");
    stop_rig(NULL);
    serve_as(&client_identity, NO_OPTIONS);
    assert_call(NULL, TRUSTING_ONLY, HYDRA_UNAVAILABLE, "not for the name \"127.0.0.1\"");
}

static void a_pinned_authority_must_have_signed_the_certificate(void **state) {
    (void)state;
    serve_as(&server_identity, NO_OPTIONS);
    assert_call(NULL, PINNING(authority), HYDRA_OK, "");
    assert_call(NULL, PINNING(other_authority), HYDRA_UNAVAILABLE, "fingerprint");
    hydra_tls_options misnamed = PINNING(authority);
    misnamed.peer_name = "other.example";
    assert_call(NULL, misnamed, HYDRA_UNAVAILABLE, "not for the name");
    stop_rig(NULL);

    /* The authority's certificate is public, so anyone can put it in a chain. */
    identity forged = make_identity(&other_authority, "IP:127.0.0.1", 1);
    size_t length = strlen(forged.certificate);
    assert_in_range(length + strlen(authority.certificate), 0, sizeof forged.certificate - 1);
    memcpy(forged.certificate + length, authority.certificate, strlen(authority.certificate) + 1);
    serve_as(&forged, NO_OPTIONS);
    assert_call(NULL, PINNING(authority), HYDRA_UNAVAILABLE, "not trusted");
}

static void mutual_tls_names_the_client_and_refuses_strangers(void **state) {
    (void)state;
    serve_as(&server_identity, TRUSTING_ONLY);
    identity stranger = make_identity(&other_authority, "DNS:node7", 1);
    assert_call(NULL, TRUSTING_ONLY, HYDRA_UNAVAILABLE, "wants a client certificate");
    assert_call(&stranger, TRUSTING_ONLY, HYDRA_UNAVAILABLE, "does not accept our certificate");
    assert_call(&client_identity, TRUSTING_ONLY, HYDRA_OK, "");
    const hydra_peer *peer = peer_seen_by_server();
    assert_string_equal(peer->name, "node7");
    assert_string_equal(peer->fingerprint, client_identity.fingerprint);
}

static void a_server_may_demand_one_name_or_no_certificate(void **state) {
    (void)state;
    serve_as(&server_identity, TRUSTING(.peer_name = "node7", .optional_client_certificate = true));
    assert_call(&client_identity, TRUSTING_ONLY, HYDRA_OK, "");
    assert_call(&server_identity, TRUSTING_ONLY, HYDRA_UNAVAILABLE, "does not accept");
    assert_call(NULL, TRUSTING_ONLY, HYDRA_OK, "");
    assert_null(peer_seen_by_server()->name);
}

static void an_expired_certificate_is_refused_until_it_is_renewed(void **state) {
    (void)state;
    identity expired = make_identity(&authority, "IP:127.0.0.1", -1);
    hydra_tls *tls = make_tls(&expired, NO_OPTIONS);
    start_rig(&(hydra_server_options){.tls = tls}, NULL);
    assert_call(NULL, TRUSTING_ONLY, HYDRA_UNAVAILABLE, "expired");
    assert_call(NULL, TRUSTING(.ignore_dates = true), HYDRA_OK, "");
    hydra_tls_options renewed = {.certificate_pem = server_identity.certificate,
                                 .key_pem = server_identity.key};
    assert_true(hydra_tls_update(tls, &renewed, NULL));
    assert_echoes(channel);
    assert_false(hydra_tls_update(tls, &(hydra_tls_options){.key_pem = "x"}, NULL));
    assert_call(NULL, TRUSTING_ONLY, HYDRA_OK, "");
    hydra_tls_destroy(tls);
}

static void an_update_cannot_drop_the_checks_on_clients(void **state) {
    (void)state;
    hydra_tls *tls = make_tls(&server_identity, TRUSTING(.peer_name = "node7"));
    hydra_tls_options update = {.certificate_pem = server_identity.certificate,
                                .key_pem = server_identity.key};
    hydra_status status;
    assert_false(hydra_tls_update(tls, &update, &status));
    assert_status(status, HYDRA_INVALID_ARGUMENT, "drop the authority");
    update.authority_pem = authority.certificate;
    assert_false(hydra_tls_update(tls, &update, &status));
    assert_status(status, HYDRA_INVALID_ARGUMENT, "drop the peer_name");
    update.peer_name = "node7";
    assert_true(hydra_tls_update(tls, &update, &status));
    hydra_tls_destroy(tls);
}

static void an_update_cannot_give_a_server_a_name_that_it_would_never_check(void **state) {
    (void)state;
    hydra_tls *tls = make_tls(&server_identity, NO_OPTIONS);
    start_rig(&(hydra_server_options){.tls = tls}, NULL);
    hydra_tls_options update = {.certificate_pem = server_identity.certificate,
                                .key_pem = server_identity.key,
                                .peer_name = "node7"};
    hydra_status status;
    assert_false(hydra_tls_update(tls, &update, &status));
    assert_status(status, HYDRA_INVALID_ARGUMENT, "needs an authority");
    hydra_tls_destroy(tls);
}

static void a_mismatch_with_plaintext_is_explained_both_ways(void **state) {
    (void)state;
    serve_as(&server_identity, NO_OPTIONS);
    hydra_status status = echo(channel, 1);
    assert_status(status, HYDRA_UNAVAILABLE, "this server requires TLS");
    stop_rig(NULL);
    start_rig(NULL, NULL);
    assert_call(NULL, TRUSTING_ONLY, HYDRA_UNAVAILABLE, "does not use TLS");
}

static void one_file_may_hold_both_key_and_certificate(void **state) {
    (void)state;
    char path[] = "/tmp/hydra-test-XXXXXX";
    int file = mkstemp(path);
    dprintf(file, "%s%s", server_identity.key, server_identity.certificate);
    close(file);
    hydra_tls *tls =
        hydra_tls_create(&(hydra_tls_options){.certificate_file = path, .key_file = path}, NULL);
    unlink(path);
    start_rig(&(hydra_server_options){.tls = tls}, NULL);
    hydra_tls_destroy(tls);
    assert_call(NULL, TRUSTING_ONLY, HYDRA_OK, "");
}

static int give_system_the_authority(void **state) {
    (void)state;
    char path[] = "/tmp/hydra-test-XXXXXX";
    int file = mkstemp(path);
    dprintf(file, "%s", authority.certificate);
    close(file);
    return setenv("SSL_CERT_FILE", path, 1);
}

static int restore_system(void **state) {
    const char *path = getenv("SSL_CERT_FILE");
    require(path);
    unlink(path);
    unsetenv("SSL_CERT_FILE");
    return stop_rig(state);
}

#define system_test(function)                                                                      \
    cmocka_unit_test_setup_teardown(function, give_system_the_authority, restore_system)

static void only_a_channel_without_an_authority_trusts_the_systems(void **state) {
    (void)state;
    serve_as(&server_identity, NO_OPTIONS);
    assert_call(NULL, NO_OPTIONS, HYDRA_OK, "");
    assert_call(NULL, (hydra_tls_options){.authority_pem = other_authority.certificate},
                HYDRA_UNAVAILABLE, "not trusted");

    hydra_tls *tls = make_tls(NULL, (hydra_tls_options){.peer_name = "other.example"});
    hydra_channel_destroy(channel);
    channel = open_channel(&(hydra_channel_options){.tls = tls});
    assert_true(hydra_tls_update(tls, &(hydra_tls_options){.peer_name = "server.example"}, NULL));
    hydra_tls_destroy(tls);
    hydra_status status = echo(channel, 10);
    assert_status(status, HYDRA_OK, "");
}

static void a_grpcs_target_alone_trusts_the_systems_authorities(void **state) {
    (void)state;
    serve_as(&server_identity, NO_OPTIONS);
    char target[256];
    snprintf(target, sizeof target, "grpcs://%s", hydra_server_address(server));
    hydra_channel_destroy(channel);
    channel = hydra_channel_open(target, NULL, NULL);
    require(channel);
    hydra_status status = echo(channel, 10);
    assert_status(status, HYDRA_OK, "");
}

static void bad_options_are_named(void **state) {
    (void)state;
    const struct {
        hydra_tls_options options;
        const char *text;
    } cases[] = {
        {{.authority_file = "/nonexistent"}, "authority_file \"/nonexistent\": No such file"},
        {{.authority_pem = "hello"}, "no PEM certificate"},
        {{.authority_fingerprint = "abc"}, "64 hex digits"},
        {{.key_pem = authority.key}, "both a certificate and its key"},
        {{.certificate_pem = authority.certificate, .key_pem = "x"}, "no PEM key"},
        {{.certificate_pem = authority.certificate, .key_pem = other_authority.key},
         "not the certificate's key"},
        {{.peer_name = ""}, "peer_name"},
    };
    hydra_status status;
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_null(hydra_tls_create(&cases[i].options, &status));
        assert_status(status, HYDRA_INVALID_ARGUMENT, cases[i].text);
    }
    hydra_tls *unable[] = {make_tls(NULL, NO_OPTIONS),
                           make_tls(&server_identity, (hydra_tls_options){.peer_name = "node7"})};
    for (size_t i = 0; i < COUNT(unable); i++) {
        assert_null(hydra_server_create(&(hydra_server_options){.tls = unable[i]}, &status));
        assert_status(status, HYDRA_INVALID_ARGUMENT, i ? "an authority" : "a certificate");
        hydra_tls_destroy(unable[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        rig_test(large_messages_cross_tls),
        rig_test(the_servers_name_and_authority_are_verified),
        rig_test(a_pinned_authority_must_have_signed_the_certificate),
        rig_test(mutual_tls_names_the_client_and_refuses_strangers),
        rig_test(a_server_may_demand_one_name_or_no_certificate),
        rig_test(an_expired_certificate_is_refused_until_it_is_renewed),
        rig_test(an_update_cannot_drop_the_checks_on_clients),
        rig_test(an_update_cannot_give_a_server_a_name_that_it_would_never_check),
        rig_test(a_mismatch_with_plaintext_is_explained_both_ways),
        rig_test(one_file_may_hold_both_key_and_certificate),
        system_test(only_a_channel_without_an_authority_trusts_the_systems),
        system_test(a_grpcs_target_alone_trusts_the_systems_authorities),
        rig_test(bad_options_are_named),
    };
    return cmocka_run_group_tests(tests, make_identities, NULL);
}
