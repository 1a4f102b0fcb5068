/* Points in time, as people write them. */
#include "hydractl/moment.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#include "cluster/program/clock.h"
#include "hydractl/duration.h"
#include "hydractl/report.h"

#define FIRST_YEAR 1900
#define SECONDS_PER_MINUTE 60
#define MINUTES_PER_HOUR 60
#define HOURS_PER_DAY 24

/* What a time with no date means. */
typedef enum usual_day {
    NEXT_TO_COME,
    TODAY
} usual_day;

typedef struct written {
    struct tm fields;
    int milliseconds;
    bool has_date;
    bool has_offset;
    int offset_minutes;
} written;

/* ---- Reading the text. Each of these moves past what it takes. ---- */

static bool take(const char **text, const char *characters) {
    bool is_there = **text && strchr(characters, **text);
    *text += is_there;
    return is_there;
}

static bool take_digits(const char **text, size_t count, int *number) {
    if (strspn(*text, "0123456789") < count) {
        return false;
    }
    for (*number = 0; count > 0; count--) {
        *number = *number * 10 + (*(*text)++ - '0');
    }
    return true;
}

static bool take_date(const char **text, struct tm *fields) {
    bool ok = take_digits(text, 4, &fields->tm_year);
    bool has_dashes = take(text, "-");
    ok = ok && take_digits(text, 2, &fields->tm_mon) && has_dashes == take(text, "-") &&
         take_digits(text, 2, &fields->tm_mday);
    fields->tm_year -= FIRST_YEAR;
    fields->tm_mon--;
    return ok;
}

static bool take_clock(const char **text, written *made) {
    struct tm *fields = &made->fields;
    if (!take_digits(text, **text && (*text)[1] == ':' ? 1 : 2, &fields->tm_hour)) {
        return false;
    }
    bool has_colons = take(text, ":");
    if ((!has_colons && !made->has_date) || !take_digits(text, 2, &fields->tm_min)) {
        return false;
    }
    bool has_seconds = has_colons ? take(text, ":") : isdigit((unsigned char)**text);
    if (has_seconds && !take_digits(text, 2, &fields->tm_sec)) {
        return false;
    }
    if (has_seconds && take(text, ".,")) {
        for (int digit, scale = 100; take_digits(text, 1, &digit); scale /= 10) {
            made->milliseconds += digit * scale;
        }
    }
    return true;
}

static bool take_offset(const char **text, written *made) {
    int sign = **text == '-' ? -1 : 1;
    int hours = 0;
    int minutes = 0;
    made->has_offset = **text != '\0';
    if (!made->has_offset || take(text, "Zz")) {
        return true;
    }
    bool ok = take(text, "+-") && take_digits(text, 2, &hours) &&
              (!(take(text, ":") || **text) || take_digits(text, 2, &minutes));
    made->offset_minutes = sign * (hours * MINUTES_PER_HOUR + minutes);
    return ok && hours < HOURS_PER_DAY && minutes < MINUTES_PER_HOUR;
}

static bool read_text(const char *text, written *made) {
    made->has_date = strspn(text, "0123456789") >= strlen("2000");
    if (!made->has_date) {
        return take_clock(&text, made) && !*text;
    }
    return take_date(&text, &made->fields) &&
           (!*text ||
            (take(&text, "Tt ") && take_clock(&text, made) && take_offset(&text, made) && !*text));
}

/* ---- Finding the time ---- */

static bool are_same(const struct tm *a, const struct tm *b) {
    return a->tm_year == b->tm_year && a->tm_mon == b->tm_mon && a->tm_mday == b->tm_mday &&
           a->tm_hour == b->tm_hour && a->tm_min == b->tm_min && a->tm_sec == b->tm_sec;
}

/* Returns how many moments have that local time, and gives one of them. */
static int find_local(const struct tm *fields, time_t *seconds) {
    int count = 0;
    for (int is_summer = 0; is_summer <= 1; is_summer++) {
        struct tm tried = *fields;
        tried.tm_isdst = is_summer;
        time_t found = mktime(&tried);
        if (are_same(&tried, fields) && (count == 0 || found != *seconds)) {
            *seconds = found;
            count++;
        }
    }
    return count;
}

static void choose_day(struct tm *fields, int64_t now_ms, usual_day usual) {
    time_t now = now_ms / MS_PER_SECOND;
    struct tm day = {0};
    localtime_r(&now, &day);
    int minutes_ahead =
        (fields->tm_hour - day.tm_hour) * MINUTES_PER_HOUR + fields->tm_min - day.tm_min;
    day.tm_mday += usual == NEXT_TO_COME && minutes_ahead < 0;
    timegm(&day);
    fields->tm_year = day.tm_year;
    fields->tm_mon = day.tm_mon;
    fields->tm_mday = day.tm_mday;
}

static bool resolve(const char *text, const written *given, int64_t *time_ms,
                    hydra_status *status) {
    struct tm universal = given->fields;
    time_t seconds = timegm(&universal) - (time_t)given->offset_minutes * SECONDS_PER_MINUTE;
    if (!are_same(&universal, &given->fields)) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "there is no such time as %s",
                                text);
    }
    int count = given->has_offset ? 1 : find_local(&given->fields, &seconds);
    *time_ms = seconds * MS_PER_SECOND + given->milliseconds;
    return count == 1 ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "the clocks change then, so %s happens %s: add an offset, as in "
                            "2027-03-28T02:30+01:00",
                            text, count == 0 ? "never" : "twice");
}

static bool parse(const char *text, int64_t now_ms, usual_day usual, int64_t *time_ms,
                  hydra_status *status) {
    int64_t shift_ms = 0;
    if (!strcmp(text, "now") ||
        ((text[0] == '+' || text[0] == '-') && duration_parse(text + 1, &shift_ms))) {
        *time_ms = text[0] == '-' ? now_ms - shift_ms : now_ms + shift_ms;
        return true;
    }
    written given = {0};
    if (!read_text(text, &given)) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "\"%s\" is not a time: write now, %s, 14:30, \"2027-01-31 09:00\" "
                                "or 2027-01-31T09:00Z",
                                text, usual == TODAY ? "-7d" : "+2h");
    }
    tzset();
    if (!given.has_date) {
        choose_day(&given.fields, now_ms, usual);
    }
    return resolve(text, &given, time_ms, status);
}

bool moment_parse(const char *text, int64_t now_ms, int64_t *time_ms, hydra_status *status) {
    return parse(text, now_ms, NEXT_TO_COME, time_ms, status);
}

static bool read_flag(const invocation *invocation, const char *name, int64_t now_ms,
                      usual_day usual, int64_t *time_ms) {
    const char *value = flag_value(invocation, name);
    hydra_status status;
    if (value && !parse(value, now_ms, usual, time_ms, &status)) {
        report_usage(invocation, "--%s: %s", name, status.message);
        return false;
    }
    return true;
}

bool flag_moment(const invocation *invocation, const char *name, int64_t now_ms, int64_t *time_ms) {
    return read_flag(invocation, name, now_ms, NEXT_TO_COME, time_ms);
}

bool flag_past_moment(const invocation *invocation, const char *name, int64_t now_ms,
                      int64_t *time_ms) {
    return read_flag(invocation, name, now_ms, TODAY, time_ms);
}
