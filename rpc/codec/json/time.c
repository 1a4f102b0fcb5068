/*
 * Timestamps in RFC 3339 form, and durations in seconds. The calendar is computed here because
 * gmtime() and timegm() count leap seconds under some time zones, and protobuf never does.
 */
#include <inttypes.h>

#include "rpc/codec/json/formats.h"

#define SECONDS_PER_MINUTE 60
#define SECONDS_PER_HOUR 3600
#define SECONDS_PER_DAY 86400
#define FRACTION_DIGITS 9
#define NANOSECONDS_PER_SECOND 1000000000

#define EARLIEST_SECONDS (-62135596800) /* 0001-01-01T00:00:00Z */
#define LATEST_SECONDS 253402300799     /* 9999-12-31T23:59:59Z */
#define LONGEST_DURATION_SECONDS 315576000000
#define LONGEST_DURATION_DIGITS 18

/* ---- The calendar, in days since 0001-01-01 ---- */

static int64_t days_before_year(int64_t year) {
    int64_t past = year - 1;
    return past * 365 + past / 4 - past / 100 + past / 400;
}

static int64_t days_in_month(int64_t year, int64_t month) {
    static const int8_t days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    bool leap = days_before_year(year + 1) - days_before_year(year) > 365;
    return days[month - 1] + (month == 2 && leap);
}

/* ---- Writing ---- */

/* With 0, 3, 6 or 9 digits. */
static void write_fraction(text_builder *text, int32_t nanoseconds) {
    int digits = FRACTION_DIGITS;
    for (; digits > 0 && nanoseconds % 1000 == 0; digits -= 3) {
        nanoseconds /= 1000;
    }
    if (digits > 0) {
        hy_text_format(text, ".%0*d", digits, nanoseconds);
    }
}

bool hy_timestamp_write(text_builder *text, time_value time) {
    if (time.seconds < EARLIEST_SECONDS || time.seconds > LATEST_SECONDS || time.nanoseconds < 0 ||
        time.nanoseconds >= NANOSECONDS_PER_SECOND) {
        return false;
    }
    int64_t days = (time.seconds - EARLIEST_SECONDS) / SECONDS_PER_DAY;
    int seconds = (int)((time.seconds - EARLIEST_SECONDS) % SECONDS_PER_DAY);
    int year = (int)(days / 366) + 1;
    while (days_before_year(year + 1) <= days) {
        year++;
    }
    days -= days_before_year(year);
    int month = 1;
    while (days >= days_in_month(year, month)) {
        days -= days_in_month(year, month++);
    }
    hy_text_format(text, "%04d-%02d-%02dT%02d:%02d:%02d", year, month, (int)days + 1,
                   seconds / SECONDS_PER_HOUR, seconds % SECONDS_PER_HOUR / SECONDS_PER_MINUTE,
                   seconds % SECONDS_PER_MINUTE);
    write_fraction(text, time.nanoseconds);
    hy_text_add(text, "Z");
    return true;
}

bool hy_duration_write(text_builder *text, time_value time) {
    bool negative = time.seconds < 0 || time.nanoseconds < 0;
    if (time.seconds < -LONGEST_DURATION_SECONDS || time.seconds > LONGEST_DURATION_SECONDS ||
        time.nanoseconds <= -NANOSECONDS_PER_SECOND || time.nanoseconds >= NANOSECONDS_PER_SECOND ||
        (negative && (time.seconds > 0 || time.nanoseconds > 0))) {
        return false;
    }
    hy_text_format(text, "%s%" PRId64, negative ? "-" : "",
                   negative ? -time.seconds : time.seconds);
    write_fraction(text, negative ? -time.nanoseconds : time.nanoseconds);
    hy_text_add(text, "s");
    return true;
}

/* ---- Reading. Each `take_` function moves past what it has read. ---- */

static bool take_one_of(slice *text, const char *characters) {
    if (text->size == 0 || !text->data[0] || !strchr(characters, text->data[0])) {
        return false;
    }
    *text = (slice){text->data + 1, text->size - 1};
    return true;
}

/* Returns how many digits there were, up to `most`. */
static int take_digits(slice *text, int most, int64_t *value) {
    int count = 0;
    for (*value = 0; count < most && text->size > 0 && hy_is_digit(text->data[0]); count++) {
        *value = *value * 10 + (text->data[0] - '0');
        *text = (slice){text->data + 1, text->size - 1};
    }
    return count;
}

static bool take_number(slice *text, int digits, int64_t lowest, int64_t highest, int64_t *value) {
    return take_digits(text, digits, value) == digits && *value >= lowest && *value <= highest;
}

static bool take_fraction(slice *text, int32_t *nanoseconds) {
    int64_t value = 0;
    int digits =
        take_one_of(text, ".") ? take_digits(text, FRACTION_DIGITS, &value) : FRACTION_DIGITS;
    for (int i = digits; i < FRACTION_DIGITS; i++) {
        value *= 10;
    }
    *nanoseconds = (int32_t)value;
    return digits > 0;
}

static bool take_date(slice *text, int64_t *days) {
    int64_t year;
    int64_t month;
    int64_t day;
    if (!take_number(text, 4, 1, 9999, &year) || !take_one_of(text, "-") ||
        !take_number(text, 2, 1, 12, &month) || !take_one_of(text, "-") ||
        !take_number(text, 2, 1, days_in_month(year, month), &day)) {
        return false;
    }
    *days = days_before_year(year) + day - 1;
    while (--month > 0) {
        *days += days_in_month(year, month);
    }
    return true;
}

static bool take_hours_and_minutes(slice *text, int64_t *seconds) {
    int64_t hours;
    int64_t minutes;
    if (!take_number(text, 2, 0, 23, &hours) || !take_one_of(text, ":") ||
        !take_number(text, 2, 0, 59, &minutes)) {
        return false;
    }
    *seconds = hours * SECONDS_PER_HOUR + minutes * SECONDS_PER_MINUTE;
    return true;
}

static bool take_zone(slice *text, int64_t *seconds_ahead) {
    *seconds_ahead = 0;
    if (take_one_of(text, "Zz")) {
        return true;
    }
    bool behind = take_one_of(text, "-");
    if (!(behind || take_one_of(text, "+")) || !take_hours_and_minutes(text, seconds_ahead)) {
        return false;
    }
    *seconds_ahead *= behind ? -1 : 1;
    return true;
}

bool hy_timestamp_parse(slice text, time_value *time) {
    int64_t days;
    int64_t minute_start;
    int64_t seconds;
    int64_t seconds_ahead;
    if (!take_date(&text, &days) || !take_one_of(&text, "Tt") ||
        !take_hours_and_minutes(&text, &minute_start) || !take_one_of(&text, ":") ||
        !take_number(&text, 2, 0, 59, &seconds) || !take_fraction(&text, &time->nanoseconds) ||
        !take_zone(&text, &seconds_ahead) || text.size > 0) {
        return false;
    }
    time->seconds =
        EARLIEST_SECONDS + days * SECONDS_PER_DAY + minute_start + seconds - seconds_ahead;
    return time->seconds >= EARLIEST_SECONDS && time->seconds <= LATEST_SECONDS;
}

bool hy_duration_parse(slice text, time_value *time) {
    bool negative = take_one_of(&text, "-");
    if (take_digits(&text, LONGEST_DURATION_DIGITS, &time->seconds) == 0 ||
        time->seconds > LONGEST_DURATION_SECONDS || !take_fraction(&text, &time->nanoseconds) ||
        !take_one_of(&text, "s") || text.size > 0) {
        return false;
    }
    if (negative) {
        *time = (time_value){-time->seconds, -time->nanoseconds};
    }
    return true;
}
