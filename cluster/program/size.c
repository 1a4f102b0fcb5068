/* Sizes, as people write and read them. */
#include "cluster/program/size.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char units[] = "BKMGT";

/* 0 unless it is B, or K, M, G or T with or without "B" or "iB" after it. */
static double unit_bytes(const char *unit) {
    const char *found = unit[0] ? strchr(units, toupper((unsigned char)unit[0])) : NULL;
    if (!found) {
        return 0;
    }
    bool has_suffix = found > units && (!strcasecmp(unit + 1, "B") || !strcasecmp(unit + 1, "iB"));
    double bytes = unit[1] && !has_suffix ? 0 : 1;
    for (; found > units; found--) {
        bytes *= BYTES_PER_KIB;
    }
    return bytes;
}

bool size_parse(const char *text, int64_t *size_bytes) {
    char *end;
    double number = strtod(text, &end);
    double unit = strcmp(text, "0") != 0 ? unit_bytes(end + strspn(end, " ")) : 1;
    if (end == text || end != text + strspn(text, "0123456789.") || unit == 0 ||
        number * unit > (double)SIZE_MAX_BYTES) {
        return false;
    }
    *size_bytes = (int64_t)(number * unit);
    return true;
}

size_text size_roughly(int64_t size_bytes) {
    double number = (double)size_bytes;
    const char *unit = units;
    for (; number >= BYTES_PER_KIB && unit[1]; unit++) {
        number /= BYTES_PER_KIB;
    }
    size_text made;
    int decimals = number == (double)(int64_t)number ? 0 : 1;
    snprintf(made.text, sizeof made.text, "%.*f%c", decimals, number, *unit);
    return made;
}
