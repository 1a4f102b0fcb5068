/* The text forms of single values in protobuf JSON. None depends on the locale. */
#ifndef HYDRA_CODEC_JSON_FORMATS_H
#define HYDRA_CODEC_JSON_FORMATS_H

#include "rpc/codec/text.h"

static inline bool hy_is_digit(int character) {
    return character >= '0' && character <= '9';
}

/* ---- Numbers ---- */

/* The size of the JSON number that `text` starts with, or 0. */
size_t hy_number_span(slice text);

typedef struct integer {
    bool negative;
    uint64_t magnitude;
} integer;

typedef enum integer_result {
    INTEGER_EXACT,
    INTEGER_FRACTIONAL,
    INTEGER_TOO_LARGE,
} integer_result;

/* Reads a JSON number with no rounding, so 1e3 and 10.0 are integers too. */
integer_result hy_integer_parse(slice number, integer *result);

/* Reads a JSON number, rounded once, to a float if `single`. One that is too large is infinite. */
double hy_real_parse(const char *number, bool single);

/* Writes the fewest digits that read back as `value`, which is finite. */
void hy_real_write(text_builder *text, double value, bool single);

/* ---- Timestamps and durations. Each fails for a value out of protobuf's range. ---- */

typedef struct time_value {
    int64_t seconds;
    int32_t nanoseconds;
} time_value;

bool hy_timestamp_write(text_builder *text, time_value time);
bool hy_timestamp_parse(slice text, time_value *time);
bool hy_duration_write(text_builder *text, time_value time);
bool hy_duration_parse(slice text, time_value *time);

#endif
