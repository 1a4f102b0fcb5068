/* The worker: each item passes through its stages. These make a tone, filter it and measure it. */
#include <hydra/worker.h>
#include <math.h>
#include <stdio.h>

#include "items.hydra.h"

#define SAMPLE_COUNT 4096
#define FILTER_WIDTH 256

static void reply_with_samples(hydra_item *item, double samples[SAMPLE_COUNT]) {
    Pipeline__Signal signal = PIPELINE__SIGNAL__INIT;
    signal.samples = samples;
    signal.n_samples = SAMPLE_COUNT;
    hydra_item_reply(item, &signal.base);
}

static void synthesize(hydra_item *item, const void *input, void *context) {
    (void)context;
    const Pipeline__Tone *tone = input;
    double samples[SAMPLE_COUNT];
    for (int i = 0; i < SAMPLE_COUNT; i++) {
        samples[i] = cos(2 * M_PI * tone->cycles * i / SAMPLE_COUNT);
    }
    reply_with_samples(item, samples);
}

static void smooth(hydra_item *item, const void *input, void *context) {
    (void)context;
    const Pipeline__Signal *signal = input;
    double samples[SAMPLE_COUNT] = {0};
    for (size_t i = 0; i < SAMPLE_COUNT; i++) {
        for (size_t j = i; j < i + FILTER_WIDTH; j++) {
            samples[i] += signal->samples[j % signal->n_samples] / FILTER_WIDTH;
        }
    }
    reply_with_samples(item, samples);
}

static void measure(hydra_item *item, const void *input, void *context) {
    (void)context;
    const Pipeline__Signal *signal = input;
    Pipeline__Loudness loudness = PIPELINE__LOUDNESS__INIT;
    for (size_t i = 0; i < signal->n_samples; i++) {
        loudness.peak = fmax(loudness.peak, fabs(signal->samples[i]));
    }
    hydra_item_reply(item, &loudness.base);
}

int main(void) {
    /* Load here whatever all items need, and pass it as the context. */
    hydra_stage stages[] = {
        {.handle = synthesize, .input_type = &pipeline__tone__descriptor},
        {.handle = smooth, .input_type = &pipeline__signal__descriptor},
        {.handle = measure, .input_type = &pipeline__signal__descriptor},
    };
    hydra_status status;
    if (!hydra_work(stages, sizeof stages / sizeof *stages, NULL, &status)) {
        fprintf(stderr, "worker: %s\n", status.message);
        return 1;
    }
    return 0;
}
