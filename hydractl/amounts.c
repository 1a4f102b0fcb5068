/* Reading accounting units, percentages and sizes. */
#include "hydractl/amounts.h"

#include <stdlib.h>
#include <string.h>

#include "cluster/program/size.h"
#include "hydractl/report.h"

#define WHOLE_PERCENT 100
#define DECIMAL 10

bool read_units(const invocation *invocation, const char *text, int64_t *microunits) {
    if (units_parse(text, microunits)) {
        return true;
    }
    report_usage(invocation,
                 "\"%s\" is not a number of units, such as 100 or 0.25 (up to 6 places)", text);
    return false;
}

bool percent_parse(const char *text, int64_t *percent) {
    const char *end = text + strspn(text, "0123456789");
    *percent = strtoll(text, NULL, DECIMAL);
    return end > text && (!*end || !strcmp(end, "%")) && *percent <= WHOLE_PERCENT;
}

bool flag_percent(const invocation *invocation, const char *name, int64_t *percent) {
    const char *text = flag_value(invocation, name);
    if (text && !percent_parse(text, percent)) {
        report_usage(invocation, "--%s needs a whole percentage from 0 to 100, not \"%s\"", name,
                     text);
        return false;
    }
    return true;
}

bool flag_size(const invocation *invocation, const char *name, int64_t *size_bytes) {
    const char *text = flag_value(invocation, name);
    if (text && !size_parse(text, size_bytes)) {
        report_usage(invocation,
                     "--%s needs a size with its unit, such as 512M or 1.5G, not \"%s\"", name,
                     text);
        return false;
    }
    return true;
}
