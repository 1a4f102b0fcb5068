/* JSON's numbers: exact integers, and the shortest text of a float or double. */
#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "rpc/codec/json/formats.h"

/* An exponent stops growing here, far beyond what any run of digits could cancel. */
#define LARGEST_EXPONENT 1000000000000000
#define REAL_TEXT_SIZE 32

static size_t skip_digits(slice text, size_t offset) {
    while (offset < text.size && hy_is_digit(text.data[offset])) {
        offset++;
    }
    return offset;
}

static bool has_one_of(slice text, size_t offset, const char *characters) {
    return offset < text.size && text.data[offset] && strchr(characters, text.data[offset]);
}

size_t hy_number_span(slice text) {
    size_t start = has_one_of(text, 0, "-");
    size_t end = skip_digits(text, start);
    if (end == start || (text.data[start] == '0' && end > start + 1)) {
        return 0;
    }
    if (has_one_of(text, end, ".")) {
        start = end + 1;
        end = skip_digits(text, start);
    }
    if (end > start && has_one_of(text, end, "eE")) {
        start = end + 1 + has_one_of(text, end + 1, "+-");
        end = skip_digits(text, start);
    }
    return end > start ? end : 0;
}

static int64_t read_exponent(slice number, size_t offset) {
    int64_t exponent = 0;
    for (size_t i = offset; i < number.size && exponent < LARGEST_EXPONENT; i++) {
        if (hy_is_digit(number.data[i])) {
            exponent = exponent * 10 + (number.data[i] - '0');
        }
    }
    return has_one_of(number, offset + 1, "-") ? -exponent : exponent;
}

static bool append_digit(uint64_t *magnitude, unsigned digit) {
    return !__builtin_mul_overflow(*magnitude, 10, magnitude) &&
           !__builtin_add_overflow(*magnitude, digit, magnitude);
}

integer_result hy_integer_parse(slice number, integer *result) {
    *result = (integer){.negative = number.data[0] == '-'};
    size_t start = result->negative;
    size_t point = skip_digits(number, start);
    size_t end = has_one_of(number, point, ".") ? skip_digits(number, point + 1) : point;
    int64_t whole_digits = (int64_t)(point - start) + read_exponent(number, end);
    for (size_t i = start; i < end; i++) {
        if (i == point) {
            continue;
        }
        unsigned digit = number.data[i] - '0';
        if (whole_digits-- <= 0) {
            if (digit != 0) {
                return INTEGER_FRACTIONAL;
            }
        } else if (!append_digit(&result->magnitude, digit)) {
            return INTEGER_TOO_LARGE;
        }
    }
    for (; whole_digits > 0 && result->magnitude != 0; whole_digits--) {
        if (!append_digit(&result->magnitude, 0)) {
            return INTEGER_TOO_LARGE;
        }
    }
    return INTEGER_EXACT;
}

/* Only this thread's locale changes. The C locale is built in, so making it takes no memory. */
static locale_t enter_c_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_c_locale(locale_t previous) {
    freelocale(uselocale(previous));
}

static double read_real(const char *number, bool single) {
    return single ? strtof(number, NULL) : strtod(number, NULL);
}

double hy_real_parse(const char *number, bool single) {
    locale_t previous = enter_c_locale();
    double value = read_real(number, single);
    leave_c_locale(previous);
    return value;
}

static bool try_digits(char *text, double value, bool single, int digits) {
    snprintf(text, REAL_TEXT_SIZE, "%.*g", digits, value);
    if (read_real(text, single) == value) {
        return true;
    }
    /* The gap above a power of two is twice that below, so the next decimal up may still serve. */
    snprintf(text, REAL_TEXT_SIZE, "%.*e", digits - 1, value);
    char *last_digit = strchr(text, 'e') - 1;
    if (*last_digit == '9') {
        return false;
    }
    ++*last_digit;
    return read_real(text, single) == value;
}

void hy_real_write(text_builder *text, double value, bool single) {
    if (value == 0) {
        /* Many readers would take "-0" for an integer, and lose the sign. */
        hy_text_add(text, signbit(value) ? "-0.0" : "0");
        return;
    }
    /* If fewer digits would do for a normal number, they are these without their final zeros. */
    int digits = single ? FLT_DIG : DBL_DIG;
    if (single ? !isnormal((float)value) : !isnormal(value)) {
        digits = 1;
    }
    char shortest[REAL_TEXT_SIZE];
    locale_t previous = enter_c_locale();
    while (!try_digits(shortest, value, single, digits) && digits < DBL_DECIMAL_DIG) {
        digits++;
    }
    leave_c_locale(previous);
    hy_text_add(text, shortest);
}
