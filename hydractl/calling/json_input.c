/* Cutting a stream of text into JSON values. */
#include "hydractl/calling/json_input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "cluster/program/memory.h"

#define READ_BYTES (64 * 1024)
#define MAX_VALUE_BYTES (128 * 1024 * 1024)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

typedef struct value_progress {
    size_t size_bytes;
    size_t depth;
    bool started; /* there is more than blanks and a byte order mark */
    bool in_string;
    bool escaped;
} value_progress;

struct json_input {
    const char *name;
    int descriptor; /* -1 for text, and after the end */
    int interruption;
    const char *next; /* read, and not yet looked at */
    const char *end;
    bool first;
    char *value;
    size_t capacity;
    char piece[READ_BYTES];
};

json_input *json_input_open(const char *source, hydra_status *status) {
    json_input *input = allocate(1, sizeof *input);
    input->first = true;
    input->descriptor = -1;
    input->interruption = -1;
    if (source[0] != '@') {
        input->name = "-d";
        input->next = source;
        input->end = source + strlen(source);
        return input;
    }
    bool standard = strcmp(source, "@-") == 0;
    input->name = standard ? "standard input" : source + 1;
    input->descriptor =
        standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(source + 1, O_RDONLY | O_CLOEXEC);
    input->interruption = input->descriptor < 0 ? -1 : eventfd(0, EFD_CLOEXEC);
    if (input->interruption < 0) {
        hydra_status_set(status, HYDRA_NOT_FOUND, "cannot read %s: %s", input->name,
                         strerror(errno));
        json_input_close(input);
        return NULL;
    }
    return input;
}

static void close_descriptor(int *descriptor) {
    if (*descriptor >= 0) {
        close(*descriptor);
        *descriptor = -1;
    }
}

void json_input_close(json_input *input) {
    if (input) {
        close_descriptor(&input->descriptor);
        close_descriptor(&input->interruption);
        free(input->value);
        free(input);
    }
}

const char *json_input_name(const json_input *input) {
    return input->name;
}

void json_input_interrupt(json_input *input) {
    if (input->interruption >= 0) {
        eventfd_write(input->interruption, 1);
    }
}

/* JSON_INPUT_VALUE means that there are bytes to look at. */
static json_input_result fill(json_input *input, hydra_status *status) {
    while (input->next == input->end && input->descriptor >= 0) {
        struct pollfd waits[] = {{input->descriptor, POLLIN, 0}, {input->interruption, POLLIN, 0}};
        int ready = poll(waits, COUNT_OF(waits), -1);
        if (ready > 0 && waits[1].revents) {
            return JSON_INPUT_INTERRUPTED;
        }
        ssize_t size = ready < 0 ? -1 : read(input->descriptor, input->piece, sizeof input->piece);
        if (size > 0) {
            input->next = input->piece;
            input->end = input->piece + size;
        } else if (size == 0) {
            close_descriptor(&input->descriptor);
        } else if (errno != EINTR && errno != EAGAIN) {
            hydra_status_set(status, HYDRA_DATA_LOSS, "cannot read it: %s", strerror(errno));
            return JSON_INPUT_FAILED;
        }
    }
    return input->next == input->end ? JSON_INPUT_END : JSON_INPUT_VALUE;
}

static bool keep(json_input *input, value_progress *value, char byte, hydra_status *status) {
    if (value->size_bytes == MAX_VALUE_BYTES) {
        return hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                                "a JSON value may have at most %d bytes", MAX_VALUE_BYTES);
    }
    if (value->size_bytes == input->capacity) {
        input->capacity = input->capacity ? 2 * input->capacity : READ_BYTES;
        input->value = must(realloc(input->value, input->capacity));
    }
    input->value[value->size_bytes++] = byte;
    return true;
}

static bool is_blank(char byte) {
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

/* Takes account of the byte just kept, and returns whether it ends the value. */
static bool ends_value(const json_input *input, value_progress *value, char byte) {
    if (value->in_string) {
        value->in_string = value->escaped || byte != '"';
        value->escaped = !value->escaped && byte == '\\';
        /* A line's end inside a string is an error that need not wait for more input. */
        return byte == '\n' || (!value->in_string && value->depth == 0);
    }
    if (is_blank(byte)) {
        return value->started && value->depth == 0;
    }
    value->started = value->size_bytes != strlen(BYTE_ORDER_MARK) ||
                     memcmp(input->value, BYTE_ORDER_MARK, value->size_bytes) != 0;
    value->in_string = byte == '"';
    value->depth += byte == '{' || byte == '[';
    return (byte == '}' || byte == ']') && value->depth-- <= 1;
}

json_input_result json_input_next(json_input *input, const char **json, size_t *size_bytes,
                                  hydra_status *status) {
    value_progress value = {0};
    json_input_result result;
    while ((result = fill(input, status)) == JSON_INPUT_VALUE) {
        char byte = *input->next++;
        /* The first value keeps its leading blanks, so that its line numbers are the file's. */
        if (value.size_bytes == 0 && !input->first && is_blank(byte)) {
            continue;
        }
        if (!keep(input, &value, byte, status)) {
            return JSON_INPUT_FAILED;
        }
        if (ends_value(input, &value, byte)) {
            break;
        }
    }
    input->first = false;
    *json = input->value;
    *size_bytes = value.size_bytes;
    return result == JSON_INPUT_END && value.started ? JSON_INPUT_VALUE : result;
}
