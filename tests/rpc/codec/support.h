/* What the codec's tests share. */
#ifndef HYDRA_TESTS_CODEC_SUPPORT_H
#define HYDRA_TESTS_CODEC_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#include <hydra/json.h>

#include "rpc/codec/codec.h"
#include "rpc/codec/wire.h"
#include "tests/rpc/codec/everything.pb-c.h"
#include "tests/rpc/codec/legacy.pb-c.h"

#define EVERYTHING (&codec__everything__descriptor)
#define RECORD (&codec__legacy__record__descriptor)

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* A string literal's bytes, NULs included. */
#define BYTES(literal) ((slice){(const uint8_t *)(literal), sizeof(literal) - 1})

/* A group's setup and teardown, which make the schema of both test files its state. */
int create_schema(void **state);
int destroy_schema(void **state);

void assert_contains(const char *text, const char *part);
void assert_failure(const hydra_status *status, hydra_code code, const char *part);
void assert_encodes_as(const ProtobufCMessage *message, slice expected);

/* A number below `bound` from a seeded sequence, the same in every run. */
uint64_t random_below(uint64_t bound);

/* Changes a few of the bytes. */
void damage(uint8_t *data, size_t size_bytes);

void put_varint(buffer *out, uint64_t number);
void put_delimited(buffer *out, uint32_t field_number, const void *data, size_t size_bytes);

#endif
