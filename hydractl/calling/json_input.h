/* A sequence of JSON values from text, a file or standard input, each given as soon as it ends. */
#ifndef HYDRACTL_CALLING_JSON_INPUT_H
#define HYDRACTL_CALLING_JSON_INPUT_H

#include <hydra/status.h>

typedef struct json_input json_input;

/* `source` is JSON, "@FILE" or "@-", and must outlive the input. */
json_input *json_input_open(const char *source, hydra_status *status);
void json_input_close(json_input *input);

/* What to call it in a message. */
const char *json_input_name(const json_input *input);

typedef enum json_input_result {
    JSON_INPUT_VALUE,
    JSON_INPUT_END,
    JSON_INPUT_FAILED,
    JSON_INPUT_INTERRUPTED,
} json_input_result;

/*
 * Waits for the next value, which lives until the next call. It finds only where a value ends, and
 * leaves the checking to a parser. A value may have up to 128 MiB.
 */
json_input_result json_input_next(json_input *input, const char **json, size_t *size_bytes,
                                  hydra_status *status);

/* Ends any wait for input, now and later. Any thread. */
void json_input_interrupt(json_input *input);

#endif
