/* Building text within a limit. A failure sticks, so one check at the end is enough. */
#ifndef HYDRA_CODEC_TEXT_H
#define HYDRA_CODEC_TEXT_H

#include <hydra/status.h>

#include "rpc/base/bytes.h"

typedef enum text_state {
    TEXT_GOOD,
    TEXT_TOO_LONG,
    TEXT_OUT_OF_MEMORY,
} text_state;

typedef struct text_builder {
    buffer bytes;
    size_t max_bytes;
    const char *limit_name;
    text_state state;
} text_builder;

/* Orders as strcmp() does. */
int hy_slice_compare(slice left, const char *right);

void hy_text_add_bytes(text_builder *text, const void *data, size_t size_bytes);
void hy_text_add(text_builder *text, const char *string);
void hy_text_format(text_builder *text, const char *format, ...) HYDRA_PRINTF(2, 3);
void hy_text_indent(text_builder *text, size_t levels);

/* Returns the text for free(), or NULL with the status set. Either way the builder is spent. */
char *hy_text_finish(text_builder *text, hydra_status *status);

#endif
