/* Labelled examples: making them up, reading and writing them, and dealing them into folds. */
#ifndef SAMPLES_GRIDSEARCH_EXAMPLES_H
#define SAMPLES_GRIDSEARCH_EXAMPLES_H

#include <libsvm/svm.h>
#include <stdbool.h>
#include <stdio.h>

#define MOST_EXAMPLES 10000000

/* Each row is in the order of its indices, and ends with the index END_OF_ROW. */
#define END_OF_ROW (-1)

typedef struct examples {
    int count;
    double *labels;
    struct svm_node **rows;
} examples;

/* Two noisy spirals, the same every time. */
examples examples_make_up(int count);

/* From a file in LIBSVM's format, or "-" for standard input. It exits if there is a mistake. */
examples examples_read(const char *name);

/* They read back exactly. */
void examples_write(const examples *examples, FILE *stream);

/* Takes the row. */
void examples_add(examples *examples, double label, struct svm_node *row);
void examples_free(examples *examples);

bool examples_have_whole_labels(const examples *examples);
int examples_count_labels(const examples *examples);
double examples_largest_value(const examples *examples);

/* Divides each feature by its largest size, which leaves zeros as they are. */
void examples_scale(examples *examples);

/* Each example's fold, for free(). Each label is spread evenly, in the same way every time. */
int *examples_deal(const examples *examples, int fold_count);

#endif
