/* Amounts of units, as text. */
#include "cluster/program/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"
#define BASE 10
#define MOST_WHOLE_DIGITS 12
#define FRACTION_DIGITS 6

units_text units_exactly(int64_t microunits) {
    uint64_t size = microunits < 0 ? -(uint64_t)microunits : (uint64_t)microunits;
    units_text result;
    int length =
        snprintf(result.text, sizeof result.text, "%s%" PRIu64 ".%06" PRIu64,
                 microunits < 0 ? "-" : "", size / MICROUNITS_PER_UNIT, size % MICROUNITS_PER_UNIT);
    while (result.text[length - 1] == '0') {
        length--;
    }
    result.text[result.text[length - 1] == '.' ? length - 1 : length] = '\0';
    return result;
}

bool units_parse(const char *text, int64_t *microunits) {
    size_t whole_count = strspn(text, DIGITS);
    const char *fraction = text + whole_count + (text[whole_count] == '.');
    size_t fraction_count = strspn(fraction, DIGITS);
    if (fraction[fraction_count] || whole_count + fraction_count == 0 ||
        whole_count > MOST_WHOLE_DIGITS || fraction_count > FRACTION_DIGITS) {
        return false;
    }
    *microunits = 0;
    for (size_t i = 0; i < whole_count; i++) {
        *microunits = *microunits * BASE + (text[i] - '0');
    }
    for (size_t i = 0; i < FRACTION_DIGITS; i++) {
        *microunits = *microunits * BASE + (i < fraction_count ? fraction[i] - '0' : 0);
    }
    return true;
}
