/* The message types that the codec's targets use, and samples that cover all their fields. */
#ifndef HYDRA_TESTS_FUZZ_SAMPLES_H
#define HYDRA_TESTS_FUZZ_SAMPLES_H

#include <hydra/json.h>

#include "tests/fuzz/fuzz.h"

typedef struct sample {
    uint8_t type; /* for sample_type() */
    const char *json;
} sample;

extern const sample samples[];
extern const size_t sample_count;

const hydra_schema *sample_schema(void);

/* Any number names a type. */
const ProtobufCMessageDescriptor *sample_type(uint8_t number);

/* For free(). */
uint8_t *sample_encode(const sample *sample, size_t *size_bytes);

#endif
