/* Flags that repeat, or hold lists with commas. */
#ifndef HYDRACTL_FLAG_WORDS_H
#define HYDRACTL_FLAG_WORDS_H

#include "hydractl/command.h"

/* Start with all zeros. */
typedef struct words {
    char **items;
    size_t count;
} words;

/* Adds copies of the text's parts between commas, without the spaces around them. */
void words_split(words *words, const char *text);
void words_free(words *words);

/* The parts of all the flag's values. */
words flag_words(const invocation *invocation, const char *name);

/* All its values with commas between, for free(). */
char *flag_joined(const invocation *invocation, const char *name);

/* The index of `word` in any case, or -1. */
int find_word(const char *const *list, size_t count, const char *word);

#endif
