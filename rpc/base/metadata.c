/* Metadata lists. */
#include "rpc/base/metadata.h"

#include <stdlib.h>

#include "rpc/base/bytes.h"
#include "rpc/base/spares.h"

#define LONGEST_KEY 255
#define BINARY_SUFFIX "-bin"

static bool is_valid_key(const char *key, size_t length) {
    for (size_t i = 0; i < length; i++) {
        char each = key[i];
        if (!((each >= 'a' && each <= 'z') || (each >= '0' && each <= '9') || each == '-' ||
              each == '_' || each == '.')) {
            return false;
        }
    }
    return length > 0 && length <= LONGEST_KEY;
}

static bool is_binary_key(const char *key, size_t length) {
    size_t suffix = strlen(BINARY_SUFFIX);
    return length >= suffix && !strcmp(key + length - suffix, BINARY_SUFFIX);
}

static bool is_printable(const uint8_t *text, size_t size_bytes) {
    for (size_t i = 0; i < size_bytes; i++) {
        if (text[i] < ' ' || text[i] > '~') {
            return false;
        }
    }
    return true;
}

static bool is_valid_entry(const char *key, const void *value, size_t size_bytes) {
    size_t length = strlen(key);
    return is_valid_key(key, length) &&
           (is_binary_key(key, length) || is_printable(value, size_bytes));
}

/* Takes one entry off the front, checking only its shape. */
static bool take_entry(slice *rest, hydra_metadata_entry *entry) {
    const uint8_t *key_end = rest->size > 0 ? memchr(rest->data, '\0', rest->size) : NULL;
    if (!key_end) {
        return false;
    }
    const uint8_t *key = rest->data;
    hy_slice_take(rest, (size_t)(key_end - key) + 1);
    const uint8_t *size = hy_slice_take(rest, sizeof(uint32_t));
    const uint8_t *value = size ? hy_slice_take(rest, hy_get_u32(size)) : NULL;
    const uint8_t *end = value ? hy_slice_take(rest, 1) : NULL;
    if (!end || *end != '\0') {
        return false;
    }
    *entry = (hydra_metadata_entry){(const char *)key, (const char *)value, hy_get_u32(size)};
    return true;
}

bool hy_metadata_is_valid(slice encoded) {
    for (hydra_metadata_entry entry; encoded.size > 0;) {
        if (!take_entry(&encoded, &entry) ||
            !is_valid_entry(entry.key, entry.value, entry.size_bytes)) {
            return false;
        }
    }
    return true;
}

hydra_metadata *hydra_metadata_create(void) {
    return calloc(1, sizeof(hydra_metadata));
}

void hydra_metadata_destroy(hydra_metadata *metadata) {
    if (metadata) {
        hy_buffer_free(&metadata->entries);
        free(metadata);
    }
}

/* Not tolower(), which follows the locale. */
static bool lower_key(const char *key, char lowered[LONGEST_KEY + 1]) {
    size_t length = key ? strlen(key) : 0;
    if (length == 0 || length > LONGEST_KEY) {
        return false;
    }
    for (size_t i = 0; i <= length; i++) {
        lowered[i] = (char)(key[i] >= 'A' && key[i] <= 'Z' ? key[i] - 'A' + 'a' : key[i]);
    }
    return true;
}

hydra_code hydra_metadata_add_bytes(hydra_metadata *metadata, const char *key, const void *value,
                                    size_t size_bytes) {
    char lowered[LONGEST_KEY + 1];
    if (!metadata || (!value && size_bytes > 0) || size_bytes > INT32_MAX ||
        !lower_key(key, lowered) || !is_valid_entry(lowered, value, size_bytes)) {
        return HYDRA_INVALID_ARGUMENT;
    }
    /* Built apart, because `value` may lie in the list, which moves when it grows. */
    size_t key_size = strlen(lowered) + 1;
    size_t entry_size = key_size + sizeof(uint32_t) + size_bytes + 1;
    uint8_t *entry = hy_spare_allocate(entry_size);
    if (!entry) {
        return HYDRA_RESOURCE_EXHAUSTED;
    }
    uint8_t *out = hy_put_bytes(entry, lowered, key_size);
    out = hy_put_u32(out, (uint32_t)size_bytes);
    *hy_put_bytes(out, value, size_bytes) = '\0';
    bool added = hy_buffer_append(&metadata->entries, entry, entry_size);
    hy_spare_free(entry, entry_size);
    return added ? HYDRA_OK : HYDRA_RESOURCE_EXHAUSTED;
}

hydra_code hydra_metadata_add(hydra_metadata *metadata, const char *key, const char *value) {
    return value ? hydra_metadata_add_bytes(metadata, key, value, strlen(value))
                 : HYDRA_INVALID_ARGUMENT;
}

bool hydra_metadata_next(const hydra_metadata *metadata, hydra_metadata_entry *entry) {
    slice rest = hy_metadata_bytes(metadata);
    if (entry->value && rest.size > 0) {
        hy_slice_take(&rest,
                      (size_t)((const uint8_t *)entry->value - rest.data) + entry->size_bytes + 1);
    }
    return take_entry(&rest, entry);
}

const char *hydra_metadata_get(const hydra_metadata *metadata, const char *key,
                               size_t *size_bytes) {
    char lowered[LONGEST_KEY + 1];
    hydra_metadata_entry entry = {0};
    bool found = false;
    if (lower_key(key, lowered)) {
        while (!found && hydra_metadata_next(metadata, &entry)) {
            found = !strcmp(entry.key, lowered);
        }
    }
    if (size_bytes) {
        *size_bytes = found ? entry.size_bytes : 0;
    }
    return found ? entry.value : NULL;
}
