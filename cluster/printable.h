/* Telling which bytes are safe to show on a terminal. */
#ifndef HYDRA_CLUSTER_PRINTABLE_H
#define HYDRA_CLUSTER_PRINTABLE_H

#include <hydra/message.h>

/* The length of the UTF-8 character at `data`, or 0 if it is malformed or a control character. */
size_t hy_printable_length(const uint8_t *data, size_t size);

/*
 * Copies the end of a program's output, from the start of a line if it can. It keeps tabs and inner
 * newlines, and writes '?' for each other byte that is not printable.
 */
void hy_printable_tail(ProtobufCBinaryData output, char *text, size_t text_size);

#endif
