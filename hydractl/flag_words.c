/* Flags that repeat, or hold lists with commas. */
#include "hydractl/flag_words.h"

#include <string.h>

#include "cluster/program/memory.h"

void words_split(words *words, const char *text) {
    for (const char *part = text; part;) {
        part += strspn(part, " ");
        const char *comma = strchr(part, ',');
        size_t length = strcspn(part, ",");
        while (length > 0 && part[length - 1] == ' ') {
            length--;
        }
        words->items = grow(words->items, words->count, sizeof *words->items);
        words->items[words->count++] = copy_bytes(part, length);
        part = comma ? comma + 1 : NULL;
    }
}

void words_free(words *words) {
    for (size_t i = 0; i < words->count; i++) {
        free(words->items[i]);
    }
    free(words->items);
    *words = (struct words){0};
}

words flag_words(const invocation *invocation, const char *name) {
    words made = {0};
    int position = 0;
    for (const char *value; (value = flag_next(invocation, name, &position));) {
        words_split(&made, value);
    }
    return made;
}

char *flag_joined(const invocation *invocation, const char *name) {
    char *joined = copy_text("");
    int position = 0;
    for (const char *value; (value = flag_next(invocation, name, &position));) {
        char *longer = format_text("%s%s%s", joined, joined[0] ? "," : "", value);
        free(joined);
        joined = longer;
    }
    return joined;
}

int find_word(const char *const *list, size_t count, const char *word) {
    for (size_t i = 0; i < count; i++) {
        if (list[i] && !strcasecmp(list[i], word)) {
            return (int)i;
        }
    }
    return -1;
}
