/* Amounts of an account's units, as people write and read them. They are kept as millionths. */
#ifndef HYDRA_PROGRAM_UNITS_H
#define HYDRA_PROGRAM_UNITS_H

#include <stdbool.h>
#include <stdint.h>

#define MICROUNITS_PER_UNIT 1000000

typedef struct units_text {
    char text[sizeof "-9223372036854.775808"];
} units_text;

/* Exactly, with no needless zeros: "45", "-0.25". */
units_text units_exactly(int64_t microunits);

/* Reads up to 12 digits, and up to 6 more after a point. */
bool units_parse(const char *text, int64_t *microunits);

#endif
