/*
 * Training. The first scenes give every figure and a random few of the other windows. The later
 * ones add the windows that the model so far finds hardest to reject.
 */
#include "samples/detect/training.h"

#include <linear.h>
#include <math.h>
#include <stdlib.h>

#include "samples/detect/boxes.h"

#define SCENES_PER_ROUND 12
#define MOST_EXAMPLES 3000
#define LEAST_OVERLAP_OF_FIGURE 0.75F
#define MOST_OVERLAP_OF_OTHER 0.35F
#define CHANCE_OF_RANDOM_OTHER 0.008F
#define SCORE_OF_HARD_OTHER (-0.8F)
#define COST 0.1
#define TOLERANCE 0.1

/* The features, a constant 1 whose weight is the bias, and the mark of the end. */
typedef struct feature_node example[FEATURES + 2];

typedef struct examples {
    example *storage;
    struct feature_node *rows[MOST_EXAMPLES];
    double labels[MOST_EXAMPLES];
    int count;
    const float *model; /* NULL in the first round */
    uint64_t random;
} examples;

static void add_example(examples *examples, const float *features, bool is_figure) {
    if (examples->count == MOST_EXAMPLES) {
        return;
    }
    struct feature_node *row = examples->storage[examples->count];
    for (int i = 0; i < FEATURES; i++) {
        row[i] = (struct feature_node){i + 1, features[i]};
    }
    row[FEATURES] = (struct feature_node){FEATURES + 1, 1};
    row[FEATURES + 1] = (struct feature_node){-1, 0};
    examples->rows[examples->count] = row;
    examples->labels[examples->count++] = is_figure ? 1 : -1;
}

static bool is_instructive(examples *examples, const float *features) {
    return examples->model ? hog_score(features, examples->model) > SCORE_OF_HARD_OTHER
                           : random_between(&examples->random, 0, 1) < CHANCE_OF_RANDOM_OTHER;
}

static void study_level(examples *examples, const scene *scene, level level) {
    static blocks blocks;
    hog_describe(scene->pixels, &level, &blocks);
    for (int window = 0; window < level.window_columns * level.window_rows; window++) {
        float overlap = 0;
        for (int i = 0; i < SCENE_FIGURES; i++) {
            overlap = fmaxf(overlap, box_overlap(window_box(&level, window), scene->figures[i]));
        }
        float features[FEATURES];
        hog_window(&blocks, &level, window, features);
        if (overlap > LEAST_OVERLAP_OF_FIGURE) {
            add_example(examples, features, true);
        } else if (overlap < MOST_OVERLAP_OF_OTHER && is_instructive(examples, features)) {
            add_example(examples, features, false);
        }
    }
}

static void print_nothing(const char *text) {
    (void)text;
}

static void solve(examples *examples, float model[MODEL_SIZE]) {
    struct problem problem = {.l = examples->count,
                              .n = MODEL_SIZE,
                              .y = examples->labels,
                              .x = examples->rows,
                              .bias = 1};
    struct parameter parameter = {.solver_type = L2R_L2LOSS_SVC_DUAL, .eps = TOLERANCE, .C = COST};
    set_print_string_function(print_nothing);
    struct model *solved = train(&problem, &parameter);
    int figure = solved->label[0] == 1 ? 0 : 1;
    for (int i = 0; i < FEATURES; i++) {
        model[i] = (float)get_decfun_coef(solved, i + 1, figure);
    }
    model[FEATURES] = (float)get_decfun_bias(solved, figure);
    free_and_destroy_model(&solved);
}

bool train_model(float model[MODEL_SIZE]) {
    static scene scene;
    examples examples = {.storage = calloc(MOST_EXAMPLES, sizeof(example))};
    if (!examples.storage) {
        return false;
    }
    for (int number = 1; number <= TRAINING_SCENES; number++) {
        scene_draw(&scene, FIRST_TRAINING_SEED + number, 0);
        for (int i = 0; i < LEVELS; i++) {
            study_level(&examples, &scene, level_at(i));
        }
        if (number % SCENES_PER_ROUND == 0) {
            solve(&examples, model);
            examples.model = model;
        }
    }
    free(examples.storage);
    return true;
}
