/* Which of the machine's files a sandbox shows, as bubblewrap's arguments. It may block. */
#ifndef HYDRA_NODE_SANDBOX_MOUNTS_H
#define HYDRA_NODE_SANDBOX_MOUNTS_H

#include "cluster/program/placeholders.h"
#include "node/slot.pb-c.h"

/* Adds copies of the strings that follow the list. */
#define ADD_WORDS(list, ...) add_words(list, (const char *const[]){__VA_ARGS__, NULL})
void add_words(word_list *list, const char *const *words);

/* One of bubblewrap's options that take a source and a place, with the way to it open to all. */
void add_mount(word_list *arguments, const char *option, const char *source, const char *place);

/* The system's programs and the listed paths, without the node's secrets. */
void mounts_add(word_list *arguments, const Hydra__Node__Confinement *confinement);

#endif
