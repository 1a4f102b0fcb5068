/*
 * The certificate of the HTTP port. The portal's own is kept in a file and replaced seldom, since a
 * browser that has been told to accept one asks again about the next.
 */
#include <ifaddrs.h>
#include <limits.h>
#include <netdb.h>
#include <openssl/x509v3.h>
#include <string.h>
#include <unistd.h>

#include "cluster/connect.h"
#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "manager/portal/portal.h"

#define CERTIFICATE_FILE "portal.pem"
#define RENEWAL_DAYS 30
#define MOST_ADDRESSES 64
#define HOST_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-"

/* The machine's names, and whether the last certificate has them all. */
typedef struct naming {
    char *names;
    X509 *last; /* or NULL */
    bool last_has_all;
} naming;

static void add_name(naming *naming, const char *kind, const char *name, bool last_has_it) {
    char *names = naming->names ? format_text("%s,%s:%s", naming->names, kind, name)
                                : format_text("%s:%s", kind, name);
    free(naming->names);
    naming->names = names;
    naming->last_has_all = naming->last_has_all && last_has_it;
}

static void add_host(naming *naming, const char *host) {
    add_name(naming, "DNS", host,
             naming->last && X509_check_host(naming->last, host, 0, 0, NULL) == 1);
}

static void add_hosts(naming *naming) {
    add_host(naming, MANAGER_PEER_NAME);
    add_host(naming, "localhost");
    char host[HOST_NAME_MAX + 1] = "";
    if (gethostname(host, sizeof host) == 0 && host[0] &&
        !host[strspn(host, HOST_NAME_CHARACTERS)]) {
        add_host(naming, host);
        char *by_mdns = format_text("%.*s.local", (int)strcspn(host, "."), host);
        add_host(naming, by_mdns);
        free(by_mdns);
    }
}

/* An address that has a scope is left out, since a browser cannot use it. */
static bool format_address(const struct sockaddr *address, char text[NI_MAXHOST]) {
    return address && (address->sa_family == AF_INET || address->sa_family == AF_INET6) &&
           getnameinfo(address, sizeof(struct sockaddr_in6), text, NI_MAXHOST, NULL, 0,
                       NI_NUMERICHOST) == 0 &&
           !strchr(text, '%');
}

static void add_addresses(naming *naming) {
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0) {
        return;
    }
    int count = 0;
    for (const struct ifaddrs *each = interfaces; each && count < MOST_ADDRESSES;
         each = each->ifa_next) {
        char text[NI_MAXHOST];
        if (format_address(each->ifa_addr, text)) {
            add_name(naming, "IP", text,
                     naming->last && X509_check_ip_asc(naming->last, text, 0) == 1);
            count++;
        }
    }
    freeifaddrs(interfaces);
}

static bool is_sound(const authority *authority, X509 *certificate, const char *pem) {
    time_t soon = time(NULL) + RENEWAL_DAYS * MS_PER_DAY / MS_PER_SECOND;
    EVP_PKEY *key = key_from_pem(pem, NULL);
    bool is_sound = key && X509_check_private_key(certificate, key) &&
                    X509_verify(certificate, authority->key) == 1 &&
                    X509_cmp_current_time(X509_get0_notBefore(certificate)) < 0 &&
                    X509_cmp_time(X509_get0_notAfter(certificate), &soon) > 0;
    EVP_PKEY_free(key);
    return is_sound;
}

/* A new certificate, its authority's and its key, for hy_secret_free(). */
static char *issue(const authority *authority, const char *names, hydra_status *status) {
    EVP_PKEY *key = key_generate(status);
    char *certificate =
        key ? authority_issue_for_names(authority, key, MANAGER_PEER_NAME, names, status) : NULL;
    char *pem = NULL;
    if (certificate) {
        char *key_pem = key_to_pem(key);
        pem = format_text("%s%s%s", certificate, authority->certificate_pem, key_pem);
        hy_secret_free(key_pem);
    }
    free(certificate);
    EVP_PKEY_free(key);
    return pem;
}

/* One that cannot be written down, as on a full disk, serves all the same. */
static char *read_or_issue(const authority *authority, const char *file, hydra_status *status) {
    char *pem = hy_file_read(file, NULL);
    naming naming = {.last = pem ? certificate_from_pem(pem, NULL) : NULL, .last_has_all = true};
    add_hosts(&naming);
    add_addresses(&naming);
    if (!naming.last_has_all || !is_sound(authority, naming.last, pem)) {
        hy_secret_free(pem);
        hydra_status cause;
        if ((pem = issue(authority, naming.names, status)) && !hy_file_replace(file, pem, &cause)) {
            log_warning("%s", cause.message);
        }
    }
    X509_free(naming.last);
    free(naming.names);
    return pem;
}

static bool use(portal *portal, const hydra_tls_options *options, hydra_status *status) {
    return portal->tls ? hydra_tls_update(portal->tls, options, status)
                       : (portal->tls = hydra_tls_create(options, status)) != NULL;
}

/* The first host that the certificate in `file` names outright, for free(), or NULL. */
static char *read_host(const char *file) {
    char *pem = hy_file_read(file, NULL);
    X509 *certificate = pem ? certificate_from_pem(pem, NULL) : NULL;
    GENERAL_NAMES *names =
        certificate ? X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL) : NULL;
    char *host = NULL;
    for (int i = 0; !host && i < sk_GENERAL_NAME_num(names); i++) {
        const GENERAL_NAME *name = sk_GENERAL_NAME_value(names, i);
        const char *text =
            name->type == GEN_DNS ? (const char *)ASN1_STRING_get0_data(name->d.dNSName) : "";
        host = text[0] && !text[strspn(text, HOST_NAME_CHARACTERS)] ? copy_text(text) : NULL;
    }
    GENERAL_NAMES_free(names);
    X509_free(certificate);
    hy_secret_free(pem);
    return host;
}

static bool use_administrators(portal *portal, hydra_status *status) {
    hydra_tls_options options = {.certificate_file = portal->certificate_file,
                                 .key_file = portal->key_file};
    if (!use(portal, &options, status)) {
        return false;
    }
    free(portal->own_name);
    portal->own_name = read_host(portal->certificate_file);
    return true;
}

bool portal_load_certificate(manager *manager, hydra_status *status) {
    portal *portal = manager->portal;
    if (portal->certificate_file) {
        return use_administrators(portal, status);
    }
    path file;
    char *pem = hy_path_format(&file, status, "%s/" CERTIFICATE_FILE, manager->directory.text)
                    ? read_or_issue(&manager->authority, file.text, status)
                    : NULL;
    bool ok =
        pem && use(portal, &(hydra_tls_options){.certificate_pem = pem, .key_pem = pem}, status);
    hy_secret_free(pem);
    return ok;
}

bool portal_renew_certificate(manager *manager, hydra_status *status) {
    return !manager->portal->tls || portal_load_certificate(manager, status);
}
