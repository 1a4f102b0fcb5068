/* Labelled examples. */
#include "samples/gridsearch/examples.h"

#include <float.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "samples/gridsearch/support.h"

#define SPIRAL_TURNS 1.5
#define SPIRAL_RADIUS 6
#define SPIRAL_NOISE 0.09 /* as a part of the radius */
/* Features that say nothing of the label. */
#define IDLE_FEATURES 2
#define MADE_UP_FEATURES (2 + IDLE_FEATURES)

/* erand48() gives the same numbers on every machine. */
#define RANDOM_SEED                                                                                \
    { 1, 2, 3 }

void examples_add(examples *examples, double label, struct svm_node *row) {
    size_t count = (size_t)examples->count++;
    if ((count & (count - 1)) == 0) {
        examples->labels = resize(examples->labels, 2 * count, sizeof *examples->labels);
        examples->rows = resize(examples->rows, 2 * count, sizeof(struct svm_node *));
    }
    examples->labels[count] = label;
    examples->rows[count] = row;
}

void examples_free(examples *examples) {
    for (int i = 0; i < examples->count; i++) {
        free(examples->rows[i]);
    }
    free(examples->rows);
    free(examples->labels);
}

static double draw_noise(unsigned short *random) {
    double radius = sqrt(-2 * log(1 - erand48(random)));
    return SPIRAL_NOISE * radius * cos(2 * M_PI * erand48(random));
}

examples examples_make_up(int count) {
    unsigned short random[] = RANDOM_SEED;
    examples examples = {0};
    for (int i = 0; i < count; i++) {
        double label = i % 2 ? -1 : 1;
        double radius = sqrt(erand48(random));
        double angle = 2 * M_PI * SPIRAL_TURNS * radius;
        double point[MADE_UP_FEATURES] = {label * radius * cos(angle), label * radius * sin(angle)};
        struct svm_node *row = resize(NULL, MADE_UP_FEATURES + 1, sizeof *row);
        for (int j = 0; j < MADE_UP_FEATURES; j++) {
            row[j] = (struct svm_node){j + 1, SPIRAL_RADIUS * (point[j] + draw_noise(random))};
        }
        row[MADE_UP_FEATURES] = (struct svm_node){END_OF_ROW, 0};
        examples_add(&examples, label, row);
    }
    return examples;
}

static void write_exactly(double value, FILE *stream) {
    char text[sizeof "-1.2345678901234567e-308"];
    snprintf(text, sizeof text, "%.*g", DBL_DIG, value);
    if (strtod(text, NULL) != value) {
        snprintf(text, sizeof text, "%.*g", DBL_DECIMAL_DIG, value);
    }
    fputs(text, stream);
}

void examples_write(const examples *examples, FILE *stream) {
    for (int i = 0; i < examples->count; i++) {
        write_exactly(examples->labels[i], stream);
        for (const struct svm_node *each = examples->rows[i]; each->index != END_OF_ROW; each++) {
            fprintf(stream, " %d:", each->index);
            write_exactly(each->value, stream);
        }
        fputc('\n', stream);
    }
}

/* ---- Labels ---- */

bool examples_have_whole_labels(const examples *examples) {
    bool are_whole = true;
    for (int i = 0; i < examples->count; i++) {
        double label = examples->labels[i];
        are_whole &= label == trunc(label) && fabs(label) <= INT_MAX;
    }
    return are_whole;
}

typedef struct card {
    double label;
    double luck;
    int example;
} card;

static int compare_numbers(double a, double b) {
    return (a > b) - (a < b);
}

static int compare_cards(const void *first, const void *second) {
    const card *a = first;
    const card *b = second;
    return a->label != b->label ? compare_numbers(a->label, b->label)
                                : compare_numbers(a->luck, b->luck);
}

/* By label, and shuffled within each. For free(). */
static card *sort_by_label(const examples *examples) {
    unsigned short random[] = RANDOM_SEED;
    card *cards = resize(NULL, (size_t)examples->count, sizeof *cards);
    for (int i = 0; i < examples->count; i++) {
        cards[i] = (card){examples->labels[i], erand48(random), i};
    }
    qsort(cards, (size_t)examples->count, sizeof *cards, compare_cards);
    return cards;
}

int examples_count_labels(const examples *examples) {
    card *cards = sort_by_label(examples);
    int count = 0;
    for (int i = 0; i < examples->count; i++) {
        count += i == 0 || cards[i].label != cards[i - 1].label;
    }
    free(cards);
    return count;
}

int *examples_deal(const examples *examples, int fold_count) {
    card *cards = sort_by_label(examples);
    int *folds = resize(NULL, (size_t)examples->count, sizeof *folds);
    for (int i = 0; i < examples->count; i++) {
        folds[cards[i].example] = i % fold_count;
    }
    free(cards);
    return folds;
}

/* ---- Features ---- */

double examples_largest_value(const examples *examples) {
    double largest = 0;
    for (int i = 0; i < examples->count; i++) {
        for (const struct svm_node *each = examples->rows[i]; each->index != END_OF_ROW; each++) {
            largest = fmax(largest, fabs(each->value));
        }
    }
    return largest;
}

/* By feature, with each one's largest value first. */
static int compare_values(const void *first, const void *second) {
    const struct svm_node *a = *(struct svm_node *const *)first;
    const struct svm_node *b = *(struct svm_node *const *)second;
    return a->index != b->index ? compare_numbers(a->index, b->index)
                                : compare_numbers(fabs(b->value), fabs(a->value));
}

/* It sorts, because indices may be too large for a table. */
void examples_scale(examples *examples) {
    struct svm_node **values = NULL;
    size_t count = 0;
    for (int i = 0; i < examples->count; i++) {
        for (struct svm_node *each = examples->rows[i]; each->index != END_OF_ROW; each++) {
            if ((count & (count - 1)) == 0) {
                values = resize(values, 2 * count, sizeof(struct svm_node *));
            }
            values[count++] = each;
        }
    }
    if (values) {
        qsort(values, count, sizeof(struct svm_node *), compare_values);
    }
    double largest = 0;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || values[i]->index != values[i - 1]->index) {
            largest = fabs(values[i]->value);
        }
        values[i]->value /= largest > 0 ? largest : 1;
    }
    free(values);
}
