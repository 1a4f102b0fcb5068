/* Sets of an MPI program's ranks, written as in "0-3,7". */
#include "cluster/program/rank_set.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/text.h"

#define WORD_BITS 64
#define SHOWN_SET_SIZE 64

void rank_set_add(rank_set *set, int rank) {
    set->words[rank / WORD_BITS] |= UINT64_C(1) << (rank % WORD_BITS);
}

void rank_set_remove(rank_set *set, int rank) {
    set->words[rank / WORD_BITS] &= ~(UINT64_C(1) << (rank % WORD_BITS));
}

bool rank_set_has(const rank_set *set, int rank) {
    return rank >= 0 && rank < GANG_MAX_RANKS &&
           ((set->words[rank / WORD_BITS] >> (rank % WORD_BITS)) & 1);
}

int rank_set_count(const rank_set *set) {
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(set->words); i++) {
        count += __builtin_popcountll(set->words[i]);
    }
    return count;
}

static bool read_rank(const char **text, long *rank) {
    if (!isdigit((unsigned char)**text)) {
        return false;
    }
    char *end;
    *rank = strtol(*text, &end, 10);
    *text = end;
    return true;
}

static bool read_range(const char **text, long *first, long *last) {
    if (!read_rank(text, first)) {
        return false;
    }
    *last = *first;
    if (**text == '-') {
        ++*text;
        if (!read_rank(text, last)) {
            return false;
        }
    }
    return *first <= *last && (**text == ',' || **text == '\0');
}

static void add_range(rank_set *set, int first, int last) {
    for (int rank = first; rank <= last; rank++) {
        rank_set_add(set, rank);
    }
}

bool rank_set_parse(rank_set *set, const char *text, int rank_count, hydra_status *status) {
    *set = (rank_set){0};
    if (!text[0] || !strcmp(text, "all")) {
        add_range(set, 0, rank_count - 1);
        return true;
    }
    const char *rest = text;
    do {
        long first;
        long last;
        if (!read_range(&rest, &first, &last)) {
            char shown[SHOWN_SET_SIZE];
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                    "\"%s\" is not a set of ranks, such as 2, 0-3,7 or all",
                                    escape_text(text, shown, sizeof shown));
        }
        if (last >= rank_count) {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                    "there is no rank %ld: the last is %d", last, rank_count - 1);
        }
        add_range(set, (int)first, (int)last);
    } while (*rest++ == ',');
    return true;
}

char *rank_set_format(const rank_set *set) {
    char text[GANG_MAX_RANKS * sizeof "1023,"] = "";
    int length = 0;
    for (int rank = 0; rank < GANG_MAX_RANKS; rank++) {
        bool continues = rank_set_has(set, rank - 1);
        if (rank_set_has(set, rank) && !(continues && rank_set_has(set, rank + 1))) {
            const char *separator = continues ? "-" : ",";
            length += snprintf(text + length, sizeof text - (size_t)length, "%s%d",
                               length ? separator : "", rank);
        }
    }
    return copy_text(text);
}

const char *rank_noun(const char *ranks) {
    return strpbrk(ranks, ",-") ? "ranks" : "rank";
}
