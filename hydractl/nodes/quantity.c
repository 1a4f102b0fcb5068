/* Measured values, as people read them. */
#include "hydractl/nodes/quantity.h"

#include <stdio.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/size.h"

static bool ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

quantity quantity_of_gauge(const char *name, double value) {
    static const struct {
        const char *ending;
        const char *symbol;
    } units[] = {{"percent", "%"}, {"watts", " W"}, {"celsius", " C"}, {"rpm", " rpm"}};
    quantity result;
    if (ends_with(name, "bytes") || ends_with(name, "bytes_per_second")) {
        snprintf(result.text, sizeof result.text, "%s%s", size_roughly((int64_t)value).text,
                 ends_with(name, "bytes") ? "" : "/s");
        return result;
    }
    snprintf(result.text, sizeof result.text, "%.*f", ends_with(name, "load") ? 2 : 1, value);
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (ends_with(name, units[i].ending)) {
            snprintf(result.text, sizeof result.text, "%.0f%s", value, units[i].symbol);
        }
    }
    return result;
}
