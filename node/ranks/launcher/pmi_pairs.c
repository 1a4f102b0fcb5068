/* The keys and values that ranks publish. */
#include "node/ranks/launcher/pmi_pairs.h"

#include <stdio.h>
#include <string.h>

#include "cluster/program/memory.h"

/* MPICH reads a whole reply into 1,024 bytes. */
#define MAX_MAPPING_BYTES 960

static int compare_keys(ProtobufCBinaryData one, ProtobufCBinaryData other) {
    if (one.len != other.len) {
        return one.len < other.len ? -1 : 1;
    }
    return one.len > 0 ? memcmp(one.data, other.data, one.len) : 0;
}

static int compare_pairs(const void *one, const void *other) {
    return compare_keys((*(Hydra__V1__Pair *const *)one)->key,
                        (*(Hydra__V1__Pair *const *)other)->key);
}

/* `*position` is where it is, or else where it belongs. */
static Hydra__V1__Pair *find(Hydra__V1__Pair *const *sorted, size_t count, const char *key,
                             size_t *position) {
    ProtobufCBinaryData wanted = text_as_bytes(key);
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_keys(sorted[middle]->key, wanted) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    *position = low;
    return low < count && compare_keys(sorted[low]->key, wanted) == 0 ? sorted[low] : NULL;
}

static Hydra__V1__Pair *insert(pmi_pairs *pairs, size_t position, const char *key) {
    Hydra__V1__Pair *pair = allocate(1, sizeof *pair);
    *pair = (Hydra__V1__Pair)HYDRA__V1__PAIR__INIT;
    pair->key = text_as_bytes(copy_text(key));
    pairs->own = grow(pairs->own, pairs->own_count, sizeof pair);
    memmove(pairs->own + position + 1, pairs->own + position,
            (pairs->own_count++ - position) * sizeof pair);
    return pairs->own[position] = pair;
}

bool pmi_pairs_put(pmi_pairs *pairs, const char *key, const char *value, hydra_status *status) {
    if (strlen(key) > PMI_MAX_KEY_BYTES || strlen(value) > PMI_MAX_VALUE_BYTES) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "a key may have %d bytes, and a value %d", PMI_MAX_KEY_BYTES,
                                PMI_MAX_VALUE_BYTES);
    }
    size_t position;
    Hydra__V1__Pair *pair = find(pairs->own, pairs->own_count, key, &position);
    size_t size_bytes = pairs->own_bytes + strlen(value);
    size_bytes = pair ? size_bytes - pair->value.len : size_bytes + strlen(key);
    if (size_bytes > PMI_MAX_PUBLISHED_BYTES || (!pair && pairs->own_count == PMI_MAX_PAIRS)) {
        return hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                                "a node's ranks may publish %d keys, and %d MiB", PMI_MAX_PAIRS,
                                PMI_MAX_PUBLISHED_BYTES >> 20);
    }
    pair = pair ? pair : insert(pairs, position, key);
    free(pair->value.data);
    pair->value = text_as_bytes(copy_text(value));
    pairs->own_bytes = size_bytes;
    return true;
}

const Hydra__V1__Pair *pmi_pairs_get(const pmi_pairs *pairs, const char *key) {
    size_t position;
    const Hydra__V1__Pair *own = find(pairs->own, pairs->own_count, key, &position);
    return own || !pairs->all ? own : find(pairs->all->pairs, pairs->all->n_pairs, key, &position);
}

void pmi_pairs_learn(pmi_pairs *pairs, const Hydra__V1__FenceResponse *all) {
    hydra_message_free(pairs->all);
    pairs->all = copy_message(&all->base);
    if (all->n_pairs > 0) {
        qsort(pairs->all->pairs, all->n_pairs, sizeof(Hydra__V1__Pair *), compare_pairs);
    }
}

void pmi_pairs_free(pmi_pairs *pairs) {
    for (size_t i = 0; i < pairs->own_count; i++) {
        free(pairs->own[i]->key.data);
        free(pairs->own[i]->value.data);
        free(pairs->own[i]);
    }
    free(pairs->own);
    hydra_message_free(pairs->all);
    *pairs = (pmi_pairs){0};
}

/* ---- The mapping ---- */

/* How many ranks in a row, from `first` on, are on the node. */
static size_t measure_run(const Hydra__V1__Gang *gang, size_t first, int64_t node) {
    size_t end = first;
    while (end < gang->n_node_of_rank && gang->node_of_rank[end] == node) {
        end++;
    }
    return end - first;
}

/* Each block is (first node, nodes, ranks on each). */
char *pmi_describe_mapping(const Hydra__V1__Gang *gang) {
    char *text = NULL;
    size_t size_bytes = 0;
    FILE *stream = must(open_memstream(&text, &size_bytes));
    fputs("(vector", stream);
    for (size_t rank = 0; rank < gang->n_node_of_rank;) {
        int first_node = gang->node_of_rank[rank];
        size_t each = measure_run(gang, rank, first_node);
        int node_count = 0;
        for (; measure_run(gang, rank, (int64_t)first_node + node_count) == each; rank += each) {
            node_count++;
        }
        fprintf(stream, ",(%d,%d,%zu)", first_node, node_count, each);
    }
    fputc(')', stream);
    if (fclose(stream) != 0) {
        out_of_memory();
    }
    if (size_bytes > MAX_MAPPING_BYTES) {
        free(text);
        return NULL;
    }
    return text;
}
