/* The output directory, and the summary. */
#include "samples/detect/record.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "samples/skeletons/directories.h"

#define TABLE "boxes.csv"
#define PICTURE "frame-%04d.png"
#define PICTURE_NAME_SIZE sizeof "frame-2147483647.png"
#define LEAST_OVERLAP_OF_HIT 0.5F

static bool note_failure(record *record, const char *name) {
    if (record->failure.code == HYDRA_OK) {
        hydra_status_set(&record->failure, HYDRA_FAILED_PRECONDITION,
                         "cannot write %s/%s: %s (choose another --output)", record->directory,
                         name, strerror(errno));
    }
    return false;
}

static bool locate(const record *record, const char *name, char path[PATH_MAX]) {
    errno = ENAMETOOLONG;
    return snprintf(path, PATH_MAX, "%s/%s", record->directory, name) < PATH_MAX;
}

static FILE *create(const record *record, const char *name) {
    char path[PATH_MAX];
    return locate(record, name, path) ? fopen(path, "we") : NULL;
}

static bool remove_picture(const record *record, int number) {
    char name[PICTURE_NAME_SIZE];
    char path[PATH_MAX];
    snprintf(name, sizeof name, PICTURE, number);
    return locate(record, name, path) && unlink(path) == 0;
}

bool record_open(record *record, const char *directory, hydra_status *status) {
    *record = (struct record){.directory = directory};
    char table[PATH_MAX];
    record->replaces_a_run = locate(record, TABLE, table) && access(table, F_OK) == 0;
    if (!make_directories(directory) || !(record->table = create(record, TABLE))) {
        note_failure(record, TABLE);
        *status = record->failure;
        return false;
    }
    fputs("frame,left,top,width,height,score,is_figure\n", record->table);
    return true;
}

static bool save_picture(record *record, ProtobufCBinaryData png) {
    char name[PICTURE_NAME_SIZE];
    snprintf(name, sizeof name, PICTURE, record->frames);
    FILE *file = create(record, name);
    bool is_written = file && fwrite(png.data, 1, png.len, file) == png.len;
    return (file && fclose(file) == 0 && is_written) || note_failure(record, name);
}

/* Each figure can be found only once. */
static bool claim_figure(box found, const box *figures, bool is_claimed[SCENE_FIGURES]) {
    for (int i = 0; i < SCENE_FIGURES; i++) {
        if (!is_claimed[i] && box_overlap(found, figures[i]) >= LEAST_OVERLAP_OF_HIT) {
            is_claimed[i] = true;
            return true;
        }
    }
    return false;
}

bool record_frame(record *record, ProtobufCBinaryData png, const box *boxes, size_t count,
                  const box figures[SCENE_FIGURES]) {
    if (!save_picture(record, png)) {
        return false;
    }
    bool is_claimed[SCENE_FIGURES] = {false};
    for (const box *each = boxes; each < boxes + count; each++) {
        bool is_figure = claim_figure(*each, figures, is_claimed);
        record->figures_found += is_figure;
        record->false_alarms += !is_figure;
        fprintf(record->table, "%d,%.0f,%.0f,%.0f,%.0f,%.3f,%d\n", record->frames, each->left,
                each->top, each->width, each->height, each->score, is_figure);
    }
    record->frames++;
    return true;
}

void record_findings(record *record, const Detect__Findings *findings) {
    record->checked_windows += findings->checked_windows;
    record->largest_difference = fmaxf(record->largest_difference, findings->largest_difference);
    size_t i = 0;
    while (i < record->device_count && strcmp(record->devices[i].name, findings->device)) {
        i++;
    }
    if (i == record->device_count && i < MOST_LISTED_DEVICES) {
        record->devices[i].name = strdup(findings->device);
        record->device_count += record->devices[i].name != NULL;
    }
    if (i < record->device_count) {
        record->devices[i].frames++;
    }
}

static void summarise(const record *record) {
    for (size_t i = 0; i < record->device_count; i++) {
        printf("%s: %d frames\n", record->devices[i].name, record->devices[i].frames);
    }
    if (record->checked_windows > 0) {
        printf("Checked %" PRId64 " windows: no score is more than %.2g from the reference's.\n",
               record->checked_windows, record->largest_difference);
    }
    printf("Found %d of %d figures in %d frames, with %d false alarms.\n", record->figures_found,
           record->frames * SCENE_FIGURES, record->frames, record->false_alarms);
    printf("The pictures and " TABLE " are in %s.\n", record->directory);
}

bool record_close(record *record, hydra_status *status) {
    bool had_error = ferror(record->table);
    if (fclose(record->table) != 0 || had_error) {
        note_failure(record, TABLE);
    }
    if (record->frames > 0 && record->failure.code == HYDRA_OK) {
        /* What is left of a longer run would pass for the rest of this one. */
        for (int number = record->frames;
             record->replaces_a_run && remove_picture(record, number);) {
            number++;
        }
        summarise(record);
    }
    for (size_t i = 0; i < record->device_count; i++) {
        free(record->devices[i].name);
    }
    if (record->failure.code != HYDRA_OK) {
        *status = record->failure;
        return false;
    }
    return record->largest_difference <= SCORE_TOLERANCE ||
           hydra_status_set(status, HYDRA_INTERNAL,
                            "a device's scores are more than %g from the reference's",
                            SCORE_TOLERANCE);
}
