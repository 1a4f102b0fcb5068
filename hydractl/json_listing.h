/* JSON listings of things that have no protobuf message. */
#ifndef HYDRACTL_JSON_LISTING_H
#define HYDRACTL_JSON_LISTING_H

#include <jansson.h>

#include "hydractl/command.h"

/* A JSON string of text from elsewhere. If it is not UTF-8, its bytes beyond ASCII become '?'. */
json_t *listing_string(const char *text);

/* Appends `item` and returns `array`. If either is NULL it frees both and returns NULL. */
json_t *listing_append(json_t *array, json_t *item);

/* Prints and frees a listing, with all but ASCII escaped. NULL means that memory ran out. */
exit_status listing_print(json_t *listing);

#endif
