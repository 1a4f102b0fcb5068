/* The grid of C and gamma, its trials, and the scores that they add up to. */
#ifndef SAMPLES_GRIDSEARCH_GRID_H
#define SAMPLES_GRIDSEARCH_GRID_H

#include "samples/gridsearch/examples.h"
#include "samples/gridsearch/trial.pb-c.h"

/* Exponents of 2, rising. */
typedef struct axis {
    double first;
    double step;
    int count;
} axis;

double axis_exponent(axis axis, int index);

typedef struct cell {
    int cost; /* both are places on their axis */
    int gamma;
} cell;

typedef struct grid {
    axis costs;
    axis gammas;
    int fold_count;
    bool is_regression;
    double *losses;    /* for each trial */
    double total_loss; /* that would score 0 */
} grid;

/* Completes a grid whose first four members are set. Free `losses`. */
void grid_prepare(grid *grid, const examples *examples);

/* The slowest come first, so that no worker is left with a long one at the end. */
int grid_trial_count(const grid *grid);
Gridsearch__Trial grid_trial(const grid *grid, int index);

double trial_run(const Gridsearch__Trial *trial, const examples *examples, const int *folds);

/* The percentage of right predictions, or for a regression, of the variance that is explained. */
double grid_score(const grid *grid, cell cell);
const char *grid_score_name(const grid *grid);

/* Among equals, the smoothest: the one with the least C, and then the least gamma. */
cell grid_best(const grid *grid);

void grid_write_table(const grid *grid, FILE *stream);

/* heat_map.c. As SVG; `subtitle` holds no markup. */
void grid_draw(const grid *grid, const char *subtitle, FILE *stream);

#endif
