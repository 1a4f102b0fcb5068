/* Lengths of time, as people write and read them. */
#include "hydractl/duration.h"

#include <inttypes.h>
#include <string.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "hydractl/report.h"

#define DIGITS "0123456789"
#define MS_PER_MINUTE (60LL * MS_PER_SECOND)
#define MS_PER_HOUR (60 * MS_PER_MINUTE)
#define MS_PER_WEEK (7 * MS_PER_DAY)

typedef struct time_unit {
    const char *name;
    int64_t size_ms;
    bool is_shown;
} time_unit;

static const time_unit units[] = {
    {"w", MS_PER_WEEK, false},
    {"d", MS_PER_DAY, true},
    {"h", MS_PER_HOUR, true},
    {"m", MS_PER_MINUTE, true},
    {"min", MS_PER_MINUTE, false},
    {"s", MS_PER_SECOND, true},
    {"ms", 1, true},
};

/* Reads a decimal number and moves past it. */
static bool take_number(const char **text, double *number) {
    size_t length = strspn(*text, DIGITS ".");
    char *end;
    *number = strtod(*text, &end);
    *text += length;
    return length > 0 && end == *text;
}

static bool take_unit(const char **text, int64_t *size_ms) {
    size_t length = strcspn(*text, DIGITS ".");
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strlen(units[i].name) == length && !memcmp(units[i].name, *text, length)) {
            *size_ms = units[i].size_ms;
            *text += length;
            return true;
        }
    }
    return false;
}

static bool add_up_units(const char *text, double *total_ms) {
    for (const char *next = text; *next;) {
        bool is_first = next == text;
        double number;
        int64_t size_ms = MS_PER_SECOND;
        if (!take_number(&next, &number) || ((*next || !is_first) && !take_unit(&next, &size_ms))) {
            return false;
        }
        *total_ms += number * (double)size_ms;
    }
    return true;
}

/* Only with all three parts, since "1:30" could be minutes or hours. */
static bool add_up_clock(const char *text, double *total_ms) {
    static const int64_t sizes_ms[] = {MS_PER_HOUR, MS_PER_MINUTE, MS_PER_SECOND};
    for (size_t i = 0; i < COUNT_OF(sizes_ms); i++) {
        double number;
        if ((i > 0 && *text++ != ':') || !take_number(&text, &number)) {
            return false;
        }
        *total_ms += number * (double)sizes_ms[i];
    }
    return *text == '\0';
}

bool duration_parse(const char *text, int64_t *result_ms) {
    double total_ms = 0.5; /* to round it */
    bool ok = strchr(text, ':') ? add_up_clock(text, &total_ms) : add_up_units(text, &total_ms);
    if (!ok || total_ms < 1 || total_ms > DURATION_MAX_MS) {
        return false;
    }
    *result_ms = (int64_t)total_ms;
    return true;
}

bool flag_duration(const invocation *invocation, const char *name, int64_t *result_ms) {
    const char *text = flag_value(invocation, name);
    if (text && !duration_parse(text, result_ms)) {
        report_usage(invocation,
                     "--%s needs a time from 1ms to 31 years, such as 90s, 15m, 1h30m, 7d or "
                     "01:30:00, not \"%s\"",
                     name, text);
        return false;
    }
    return true;
}

bool flag_duration_with_unit(const invocation *invocation, const char *name, int64_t *result_ms) {
    const char *text = flag_or_empty(invocation, name);
    if (text[0] && !text[strspn(text, DIGITS ".")]) {
        report_usage(invocation, "--%s needs a unit, as in %sm, %sh or %sd", name, text, text,
                     text);
        return false;
    }
    return flag_duration(invocation, name, result_ms);
}

static duration_text format(int64_t left_ms, size_t most_units) {
    duration_text result = {"0s"};
    size_t length = 0;
    for (size_t i = 0; i < COUNT_OF(units) && most_units > 0; i++) {
        if (!units[i].is_shown) {
            continue;
        }
        int64_t count = left_ms / units[i].size_ms;
        if (count > 0) {
            length += (size_t)snprintf(result.text + length, sizeof result.text - length,
                                       "%" PRId64 "%s", count, units[i].name);
            left_ms -= count * units[i].size_ms;
        }
        most_units -= length > 0;
    }
    return result;
}

duration_text duration_exactly(int64_t duration_ms) {
    return format(duration_ms, COUNT_OF(units));
}

duration_text duration_roughly(int64_t duration_ms) {
    return format(duration_ms - (duration_ms > MS_PER_SECOND ? duration_ms % MS_PER_SECOND : 0), 2);
}
