/* The worker. */
#include "samples/detect/stages.h"

#include <hydra/worker.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "samples/detect/scanner.h"

#define DEVICE_TEXT_SIZE 400

static Detect__Box message_of(box box) {
    Detect__Box message = DETECT__BOX__INIT;
    message.left = box.left;
    message.top = box.top;
    message.width = box.width;
    message.height = box.height;
    message.score = box.score;
    return message;
}

size_t boxes_of(const Detect__Findings *findings, box boxes[MOST_BOXES]) {
    size_t count = 0;
    for (; count < findings->n_boxes && count < MOST_BOXES; count++) {
        const Detect__Box *each = findings->boxes[count];
        boxes[count] = (box){each->left, each->top, each->width, each->height, each->score};
    }
    return count;
}

/*
 * A worker whose device fails exits, so that its frames go to another. It opens the device only
 * when it gets a frame, since a spare worker may get none.
 */
static void scan(scanner **scanner, const Detect__Frame *frame, scores *scores) {
    hydra_status status;
    if (!(*scanner || (*scanner = scanner_create(&status))) ||
        !scanner_scan(*scanner, frame->pixels.data, frame->model, scores, &status)) {
        fprintf(stderr, "%s\n", status.message);
        exit(EXIT_FAILURE);
    }
}

static void compare(const Detect__Frame *frame, const scores *found, Detect__Findings *findings) {
    static scores reference;
    hog_scan(frame->pixels.data, frame->model, &reference);
    for (int i = 0; i < LEVELS; i++) {
        level level = level_at(i);
        for (int window = 0; window < level.window_columns * level.window_rows; window++) {
            float difference = fabsf(found->of[i][window] - reference.of[i][window]);
            findings->largest_difference =
                isnan(difference) ? INFINITY : fmaxf(findings->largest_difference, difference);
            findings->checked_windows++;
        }
    }
}

static void find_figures(hydra_item *item, const void *input, void *context) {
    const Detect__Frame *frame = input;
    if (frame->pixels.len != FRAME_PIXELS || frame->n_model != MODEL_SIZE) {
        hydra_item_fail(item, HYDRA_INVALID_ARGUMENT, "the frame or the model has the wrong size");
        return;
    }
    static scores scores;
    scanner **scanner = context;
    scan(scanner, frame, &scores);

    box boxes[MOST_BOXES];
    Detect__Box messages[MOST_BOXES];
    Detect__Box *pointers[MOST_BOXES];
    Detect__Findings findings = DETECT__FINDINGS__INIT;
    findings.boxes = pointers;
    findings.n_boxes = choose_boxes(&scores, boxes);
    for (size_t i = 0; i < findings.n_boxes; i++) {
        messages[i] = message_of(boxes[i]);
        pointers[i] = &messages[i];
    }
    char device[DEVICE_TEXT_SIZE];
    snprintf(device, sizeof device, "%s (%s)", getenv("HYDRA_NODE"), scanner_device_name(*scanner));
    findings.device = device;
    if (frame->check) {
        compare(frame, &scores, &findings);
    }
    Detect__Sighting sighting = DETECT__SIGHTING__INIT;
    sighting.pixels = frame->pixels;
    sighting.findings = &findings;
    hydra_item_reply(item, &sighting.base);
}

static void draw_picture(hydra_item *item, const void *input, void *context) {
    (void)context;
    const Detect__Sighting *sighting = input;
    box boxes[MOST_BOXES];
    size_t count = boxes_of(sighting->findings, boxes);
    Detect__Picture picture = DETECT__PICTURE__INIT;
    picture.findings = sighting->findings;
    picture.png.data = draw_boxes(sighting->pixels.data, boxes, count, &picture.png.len);
    if (picture.png.data) {
        hydra_item_reply(item, &picture.base);
    } else {
        hydra_item_fail(item, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
    }
    free(picture.png.data);
}

bool run_worker(hydra_status *status) {
    const hydra_stage stages[] = {
        {.handle = find_figures, .input_type = &detect__frame__descriptor},
        {.handle = draw_picture, .input_type = &detect__sighting__descriptor},
    };
    scanner *scanner = NULL;
    bool ok = hydra_work(stages, sizeof stages / sizeof *stages, &scanner, status);
    scanner_destroy(scanner);
    return ok;
}
