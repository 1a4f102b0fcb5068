/* The names of nodes and credentials. */
#include "cluster/name.h"

#include <string.h>

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

bool hy_name_check(const char *name, hydra_status *status) {
    size_t length = strlen(name);
    if (length >= HYDRA_NODE_NAME_SIZE || strspn(name, LETTERS_AND_DIGITS) == 0 ||
        strspn(name, LETTERS_AND_DIGITS "._-") != length) {
        return hydra_status_set(
            status, HYDRA_INVALID_ARGUMENT,
            "\"%.80s\" is not a name: use 1 to %d letters, digits, '.', '_' and "
            "'-', starting with a letter or digit",
            name, HYDRA_NODE_NAME_SIZE - 1);
    }
    return true;
}

static bool is_digit(char character) {
    return character >= '0' && character <= '9';
}

name_parts hy_name_split(const char *name) {
    int length = (int)strlen(name);
    int end = length;
    while (end > 0 && !is_digit(name[end - 1])) {
        end--;
    }
    int start = end;
    while (start > 0 && is_digit(name[start - 1])) {
        start--;
    }
    if (start == end || end - start > NAME_MAX_DIGITS) {
        start = length;
        end = length;
    }
    return (name_parts){name, start, name + start, end - start, name + end};
}

int hy_name_compare_family(const name_parts *a, const name_parts *b) {
    int shorter = a->prefix_length < b->prefix_length ? a->prefix_length : b->prefix_length;
    int order = memcmp(a->prefix, b->prefix, (size_t)shorter);
    if (order == 0) {
        order = a->prefix_length - b->prefix_length;
    }
    if (order == 0) {
        order = (a->digit_count > 0) - (b->digit_count > 0);
    }
    return order ? order : strcmp(a->suffix, b->suffix);
}

int hy_name_compare(const char *a, const char *b) {
    name_parts first = hy_name_split(a);
    name_parts second = hy_name_split(b);
    int order = hy_name_compare_family(&first, &second);
    if (order == 0) {
        order = first.digit_count - second.digit_count;
    }
    return order ? order : memcmp(first.digits, second.digits, (size_t)first.digit_count);
}
