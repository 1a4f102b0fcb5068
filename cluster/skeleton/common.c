/* Small parts that both sides of a run use. */
#include "cluster/skeleton/common.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cluster/files.h"

int64_t hy_monotonic_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * US_PER_SECOND + now.tv_nsec / NS_PER_US;
}

const char *hy_type_name(const ProtobufCMessageDescriptor *type) {
    return type && type != &hydra_raw_message_descriptor ? type->name : "";
}

bool hy_with_decoded(const ProtobufCMessageDescriptor *type, ProtobufCBinaryData encoded,
                     void (*use)(const void *message, void *context), void *context,
                     hydra_status *status) {
    if (!type) {
        hydra_raw_message raw = HYDRA_RAW_MESSAGE_INIT;
        raw.data = encoded.data ? encoded.data : (const uint8_t *)"";
        raw.size_bytes = encoded.len;
        use(&raw, context);
        return true;
    }
    void *message = hydra_message_decode(type, encoded.data, encoded.len, status);
    if (!message) {
        return false;
    }
    use(message, context);
    hydra_message_free(message);
    return true;
}

int64_t hy_metadata_number(const hydra_metadata *metadata, const char *key) {
    const char *text = hydra_metadata_get(metadata, key, NULL);
    if (!text) {
        return 0;
    }
    char *end;
    int64_t number = strtoll(text, &end, 10);
    return *end == '\0' && number > 0 ? number : 0;
}

int hy_socket_target(const char *file, char target[SOCKET_TARGET_SIZE], hydra_status *status) {
    const char *slash = strrchr(file, '/');
    const char *name = slash ? slash + 1 : file;
    path directory;
    if (!hy_path_format(&directory, status, "%.*s.", (int)(name - file), file)) {
        return -1;
    }
    int fd = open(directory.text, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        hy_file_error(status, "open the directory of", file);
        return -1;
    }
    snprintf(target, SOCKET_TARGET_SIZE, "unix:/proc/self/fd/%d/%s", fd, name);
    return fd;
}
