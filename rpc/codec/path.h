/* The way from a message to one of its values, such as `items[2].size`, for error messages. */
#ifndef HYDRA_CODEC_PATH_H
#define HYDRA_CODEC_PATH_H

#include <hydra/status.h>
#include <stdarg.h>

#include "rpc/base/buffer.h"

/* Steps live on the stack of a recursive walk. The outermost message's path is NULL. */
typedef struct field_path {
    const struct field_path *parent;
    const char *name; /* a field, or NULL */
    size_t position;  /* an element's index plus one, or 0 */
    const slice *key; /* a map's key, or NULL */
} field_path;

/* Sets `status` to "PATH: REASON" and returns false. A long path loses its middle. */
bool hy_path_fail(const field_path *path, hydra_status *status, hydra_code code, const char *format,
                  va_list arguments) HYDRA_PRINTF(4, 0);

#define EXCERPT_SIZE 80

typedef struct excerpt {
    char text[EXCERPT_SIZE];
} excerpt;

/* The start of untrusted text, fit for a message: control codes and broken UTF-8 become '?'. */
excerpt hy_excerpt(slice text);

#define SUGGESTIONS_SIZE 200

/* The names that would have been right, with commas between, for as long as they fit. */
typedef struct suggestions {
    char text[SUGGESTIONS_SIZE];
    size_t size;
    bool full;
} suggestions;

void hy_suggestions_add(suggestions *list, const char *name);

#endif
