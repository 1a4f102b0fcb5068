/* The words that the accounting commands share. */
#include "hydractl/amounts.h"

#include <stdlib.h>
#include <string.h>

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

bool flag_yes_or_no(const invocation *invocation, const char *name, bool *result) {
    const char *text = flag_value(invocation, name);
    if (text && strcmp(text, "yes") != 0 && strcmp(text, "no") != 0) {
        report_usage(invocation, "--%s needs yes or no", name);
        return false;
    }
    *result = text ? !strcmp(text, "yes") : *result;
    return true;
}

char *flag_or_empty(const invocation *invocation, const char *name) {
    const char *text = flag_value(invocation, name);
    return (char *)(text ? text : "");
}
