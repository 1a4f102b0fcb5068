/* Parsing a line of PMI-1. */
#include "node/ranks/launcher/pmi_request.h"

#include <string.h>

static bool add_field(pmi_request *request, char *word, hydra_status *status) {
    char *equals = strchr(word, '=');
    if (!equals || equals == word) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "a word is not NAME=VALUE");
    }
    if (request->count == PMI_MAX_FIELDS) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "a line has over %d words",
                                PMI_MAX_FIELDS);
    }
    *equals = '\0';
    request->fields[request->count].name = word;
    request->fields[request->count++].value = equals + 1;
    return true;
}

bool pmi_request_parse(pmi_request *request, const char *line, size_t size_bytes,
                       hydra_status *status) {
    request->count = 0;
    if (size_bytes > PMI_MAX_LINE_BYTES) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "a line has over %d bytes",
                                PMI_MAX_LINE_BYTES);
    }
    if (memchr(line, '\0', size_bytes)) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "a line holds a NUL");
    }
    memcpy(request->text, line, size_bytes);
    request->text[size_bytes] = '\0';
    char *rest = NULL;
    for (char *word = strtok_r(request->text, " ", &rest); word;
         word = strtok_r(NULL, " ", &rest)) {
        if (!add_field(request, word, status)) {
            return false;
        }
    }
    const char *first = request->count > 0 ? request->fields[0].name : "";
    return !strcmp(first, "cmd") || !strcmp(first, "mcmd") ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "a line does not start with cmd=");
}

const char *pmi_request_field(const pmi_request *request, const char *name) {
    for (size_t i = 0; i < request->count; i++) {
        if (!strcmp(request->fields[i].name, name)) {
            return request->fields[i].value;
        }
    }
    return NULL;
}
