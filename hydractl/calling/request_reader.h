/* A method's requests, read from the JSON that -d gives, and encoded. */
#ifndef HYDRACTL_CALLING_REQUEST_READER_H
#define HYDRACTL_CALLING_REQUEST_READER_H

#include <hydra/json.h>
#include <hydra/message.h>

#include "hydractl/calling/json_input.h"
#include "hydractl/command.h"

/* Set the first three, and leave the rest zero. One thread at a time may use it. */
typedef struct request_reader {
    const hydra_schema *schema;
    const hydra_schema_method *method;
    hydra_json_options json;

    json_input *input;
    size_t count;
    hydra_status failure; /* why any function here failed */
} request_reader;

/* Reports wrong usage if -d is repeated. */
bool check_data_flag(const invocation *invocation);

/* `source` is as for json_input_open(), or NULL for one empty request. Close it either way. */
bool request_reader_open(request_reader *reader, const char *source);
void request_reader_close(request_reader *reader);

/* On JSON_INPUT_VALUE the request's data is for free(). */
json_input_result request_reader_next(request_reader *reader, hydra_raw_message *request);

/* For a method that takes one request. Its data is for free(), even after a failure. */
bool request_reader_only(request_reader *reader, hydra_raw_message *request);

#endif
