/* An archive's names, limits and digest. */
#include "cluster/archive/format.h"

#include <openssl/evp.h>
#include <string.h>

#include "cluster/archive/tree.h"
#include "cluster/secret.h"

static bool refuse_name(const char *name, const char *cause, hydra_status *status) {
    hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "the name \"%.200s\" %s", name, cause);
    return false;
}

bool hy_entry_name_clean(const char *name, path *clean, hydra_status *status) {
    if (name[0] == '/') {
        return refuse_name(name, "is absolute, and would land outside its directory", status);
    }
    if (strlen(name) >= sizeof clean->text) {
        return refuse_name(name, "is longer than 4,095 bytes", status);
    }
    char *end = clean->text;
    int depth = 0;
    for (const char *part = name; *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        if (length == 2 && !strncmp(part, "..", length)) {
            return refuse_name(name, "has \"..\", and could land outside its directory", status);
        }
        if (length > 1 || part[0] != '.') {
            if (depth++ > 0) {
                *end++ = '/';
            }
            end = mempcpy(end, part, length);
        }
        part += length;
    }
    *end = '\0';
    return depth <= TREE_MAX_DEPTH || refuse_name(name, "has more than 256 components", status);
}

bool hy_archive_count(archive_tally *tally, int64_t entries, int64_t size_bytes,
                      hydra_status *status) {
    if (size_bytes < 0 || size_bytes > ARCHIVE_MAX_BYTES - tally->size_bytes) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "an archive may hold at most 1 TiB: send it in parts");
    }
    tally->size_bytes += size_bytes;
    tally->entries += entries;
    return tally->entries <= ARCHIVE_MAX_ENTRIES ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "an archive may hold at most %d entries: send it in parts",
                            ARCHIVE_MAX_ENTRIES);
}

bool hy_digest_text_check(const char *text, hydra_status *status) {
    size_t length = strspn(text, "0123456789abcdef");
    return (length == HYDRA_DIGEST_SIZE - 1 && !text[length]) ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "an archive's digest must be 64 lower-case hex digits");
}

bool hy_hasher_add(hasher *hasher, const void *data, size_t size_bytes, hydra_status *status) {
    if (!hasher->state) {
        hasher->state = EVP_MD_CTX_new();
        if (!hasher->state || EVP_DigestInit_ex(hasher->state, EVP_sha256(), NULL) != 1) {
            hy_hasher_reset(hasher);
            return hy_out_of_memory(status);
        }
    }
    return EVP_DigestUpdate(hasher->state, data, size_bytes) == 1 || hy_out_of_memory(status);
}

bool hy_hasher_finish(hasher *hasher, hydra_digest *result, hydra_status *status) {
    digest sum = {0};
    bool ok = hy_hasher_add(hasher, "", 0, status) &&
              (EVP_DigestFinal_ex(hasher->state, sum.bytes, NULL) == 1 || hy_out_of_memory(status));
    hy_hex(sum.bytes, DIGEST_BYTES, result->text);
    hy_hasher_reset(hasher);
    return ok;
}

void hy_hasher_reset(hasher *hasher) {
    EVP_MD_CTX_free(hasher->state);
    hasher->state = NULL;
}
