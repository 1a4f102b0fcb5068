/* Encoding each JSON value of the input, and saying where a bad one was. */
#include "hydractl/calling/request_reader.h"

#include <string.h>
#include <unistd.h>

#include "hydractl/report.h"

bool check_data_flag(const invocation *invocation) {
    int position = 0;
    flag_next(invocation, "data", &position);
    if (flag_next(invocation, "data", &position)) {
        report_usage(invocation, "give -d once; for a stream, put several values in it");
        return false;
    }
    return true;
}

bool request_reader_open(request_reader *reader, const char *source) {
    if (!source) {
        return true;
    }
    if (strcmp(source, "@-") == 0 && isatty(STDIN_FILENO)) {
        report_note("type JSON for %s, and Ctrl-D to end", reader->method->request_type);
    }
    reader->input = json_input_open(source, &reader->failure);
    return reader->input != NULL;
}

void request_reader_close(request_reader *reader) {
    json_input_close(reader->input);
}

static void note_failure(request_reader *reader, const hydra_status *status) {
    const char *name = json_input_name(reader->input);
    if (reader->method->streams_requests) {
        hydra_status_set(&reader->failure, status->code, "%s, request %zu: %s", name, reader->count,
                         status->message);
    } else {
        hydra_status_set(&reader->failure, status->code, "%s: %s", name, status->message);
    }
}

json_input_result request_reader_next(request_reader *reader, hydra_raw_message *request) {
    *request = (hydra_raw_message)HYDRA_RAW_MESSAGE_INIT;
    reader->count++;
    if (!reader->input) {
        return reader->count == 1 ? JSON_INPUT_VALUE : JSON_INPUT_END;
    }
    const char *json;
    size_t json_bytes;
    hydra_status status;
    json_input_result result = json_input_next(reader->input, &json, &json_bytes, &status);
    if (result == JSON_INPUT_VALUE) {
        request->data =
            hydra_json_to_bytes(reader->schema, reader->method->request_type, json, json_bytes,
                                &request->size_bytes, &reader->json, &status);
        result = request->data ? JSON_INPUT_VALUE : JSON_INPUT_FAILED;
    }
    if (result == JSON_INPUT_FAILED) {
        note_failure(reader, &status);
    }
    return result;
}

static bool check_end(request_reader *reader) {
    const char *json;
    size_t json_bytes;
    return !reader->input ||
           json_input_next(reader->input, &json, &json_bytes, NULL) == JSON_INPUT_END ||
           hydra_status_set(&reader->failure, HYDRA_INVALID_ARGUMENT,
                            "%s: more follows the first JSON value, but %s takes one request",
                            json_input_name(reader->input), reader->method->name);
}

bool request_reader_only(request_reader *reader, hydra_raw_message *request) {
    json_input_result result = request_reader_next(reader, request);
    if (result == JSON_INPUT_END) {
        return hydra_status_set(&reader->failure, HYDRA_INVALID_ARGUMENT,
                                "%s holds no request; an empty one is {}",
                                json_input_name(reader->input));
    }
    return result == JSON_INPUT_VALUE && check_end(reader);
}
