/* The grid, and cross-validation with LIBSVM's RBF kernel. */
#include "samples/gridsearch/grid.h"

#include <math.h>

#include "samples/gridsearch/support.h"

#define PERCENT 100

/* svm-train's defaults. */
#define CACHE_MIB 100
#define TOLERANCE 0.001
#define REGRESSION_EPSILON 0.1

double axis_exponent(axis axis, int index) {
    return axis.first + axis.step * index;
}

static double sum_squared_deviations(const examples *examples) {
    double mean = 0;
    for (int i = 0; i < examples->count; i++) {
        mean += examples->labels[i] / examples->count;
    }
    double sum = 0;
    for (int i = 0; i < examples->count; i++) {
        sum += pow(examples->labels[i] - mean, 2);
    }
    return sum;
}

void grid_prepare(grid *grid, const examples *examples) {
    grid->losses = resize(NULL, (size_t)grid_trial_count(grid), sizeof *grid->losses);
    grid->total_loss = grid->is_regression ? sum_squared_deviations(examples) : examples->count;
}

/* ---- Trials ---- */

int grid_trial_count(const grid *grid) {
    return grid->costs.count * grid->gammas.count * grid->fold_count;
}

Gridsearch__Trial grid_trial(const grid *grid, int index) {
    int from_end = grid_trial_count(grid) - 1 - index;
    int cell = from_end / grid->fold_count;
    Gridsearch__Trial trial = GRIDSEARCH__TRIAL__INIT;
    trial.cost = exp2(axis_exponent(grid->costs, cell / grid->gammas.count));
    trial.gamma = exp2(axis_exponent(grid->gammas, cell % grid->gammas.count));
    trial.fold = from_end % grid->fold_count;
    trial.fold_count = grid->fold_count;
    trial.is_regression = grid->is_regression;
    return trial;
}

static void say_nothing(const char *progress) {
    (void)progress;
}

static struct svm_model *train(const Gridsearch__Trial *trial, const examples *examples,
                               const int *folds) {
    struct svm_problem problem = {
        .y = resize(NULL, (size_t)examples->count, sizeof *problem.y),
        .x = resize(NULL, (size_t)examples->count, sizeof(struct svm_node *)),
    };
    for (int i = 0; i < examples->count; i++) {
        if (folds[i] != trial->fold) {
            problem.y[problem.l] = examples->labels[i];
            problem.x[problem.l++] = examples->rows[i];
        }
    }
    struct svm_parameter parameters = {
        .svm_type = trial->is_regression ? EPSILON_SVR : C_SVC,
        .kernel_type = RBF,
        .C = trial->cost,
        .gamma = trial->gamma,
        .cache_size = CACHE_MIB,
        .eps = TOLERANCE,
        .p = REGRESSION_EPSILON,
        .shrinking = true,
    };
    svm_set_print_string_function(say_nothing);
    struct svm_model *model = svm_train(&problem, &parameters);
    free(problem.y);
    free(problem.x);
    return model;
}

/* svm_cross_validation() is no use here: it shuffles with rand(), so its folds differ each time. */
double trial_run(const Gridsearch__Trial *trial, const examples *examples, const int *folds) {
    struct svm_model *model = train(trial, examples, folds);
    double loss = 0;
    for (int i = 0; i < examples->count; i++) {
        if (folds[i] == trial->fold) {
            double error = svm_predict(model, examples->rows[i]) - examples->labels[i];
            loss += trial->is_regression ? error * error : error != 0;
        }
    }
    svm_free_and_destroy_model(&model);
    return loss;
}

/* ---- Scores ---- */

double grid_score(const grid *grid, cell cell) {
    int from_end = (cell.cost * grid->gammas.count + cell.gamma) * grid->fold_count;
    double loss = 0;
    for (int fold = 0; fold < grid->fold_count; fold++) {
        loss += grid->losses[grid_trial_count(grid) - 1 - from_end - fold];
    }
    return PERCENT * (grid->total_loss - loss) / grid->total_loss;
}

const char *grid_score_name(const grid *grid) {
    return grid->is_regression ? "explained variance" : "accuracy";
}

cell grid_best(const grid *grid) {
    cell best = {0};
    for (cell each = {0}; each.cost < grid->costs.count; each.cost++) {
        for (each.gamma = 0; each.gamma < grid->gammas.count; each.gamma++) {
            best = grid_score(grid, each) > grid_score(grid, best) ? each : best;
        }
    }
    return best;
}

void grid_write_table(const grid *grid, FILE *stream) {
    fprintf(stream, "log2 C,log2 gamma,%s %%\n", grid_score_name(grid));
    for (cell each = {0}; each.cost < grid->costs.count; each.cost++) {
        for (each.gamma = 0; each.gamma < grid->gammas.count; each.gamma++) {
            fprintf(stream, "%g,%g,%.6f\n", axis_exponent(grid->costs, each.cost),
                    axis_exponent(grid->gammas, each.gamma), grid_score(grid, each));
        }
    }
}
