/* A cross-validated search for an SVM's C and gamma. Each item is one fold of one cell. */
#include <limits.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "samples/gridsearch/options.h"
#include "samples/gridsearch/support.h"
#include "samples/skeletons/roles.h"

#define EXAMPLES_FILE "examples.txt"
#define FOLDS_FILE "folds.txt"
#define TABLE_FILE "accuracy.csv"
#define HEAT_MAP_FILE "heat-map.svg"

/* LIBSVM trains a machine for each pair. */
#define MOST_CLASSES 1000
/* Beyond this, the usual range of gamma fits badly and training is slow. */
#define LARGE_VALUE 10
#define SUBTITLE_SIZE 128

/* ---- The worker ---- */

typedef struct worker {
    examples examples;
    int *folds; /* NULL until the first item */
} worker;

static void run_trial(hydra_item *item, const void *input, void *context) {
    const Gridsearch__Trial *trial = input;
    worker *worker = context;
    if (!worker->folds) {
        worker->examples = examples_read(EXAMPLES_FILE);
        worker->folds = examples_deal(&worker->examples, trial->fold_count);
    }
    Gridsearch__Loss loss = GRIDSEARCH__LOSS__INIT;
    loss.total = trial_run(trial, &worker->examples, worker->folds);
    hydra_item_reply(item, &loss.base);
}

static int work(void) {
    worker worker = {0};
    hydra_stage stage = {.handle = run_trial, .input_type = &gridsearch__trial__descriptor};
    hydra_status status;
    bool ok = hydra_work(&stage, 1, &worker, &status);
    examples_free(&worker.examples);
    free(worker.folds);
    return conclude(ok, &status);
}

/* ---- Searching ---- */

typedef struct search {
    options options;
    examples examples;
    int *folds;
    int done_count;
} search;

static void record_loss(search *search, int64_t index, double loss) {
    grid *grid = &search->options.grid;
    grid->losses[index] = loss;
    search->done_count++;
    if (isatty(STDERR_FILENO)) {
        fprintf(stderr, "%d of %d trials%c", search->done_count, grid_trial_count(grid),
                search->done_count < grid_trial_count(grid) ? '\r' : '\n');
    }
}

static void on_loss(const void *result, int64_t index, void *search) {
    record_loss(search, index, ((const Gridsearch__Loss *)result)->total);
}

static void print_log(hydra_log_level level, const char *line, void *context) {
    (void)level;
    (void)context;
    fprintf(stderr, "gridsearch: %s\n", line);
}

static void search_on_cluster(search *search) {
    const grid *grid = &search->options.grid;
    /* An input with an absolute path is at the top of each worker's directory. */
    char directory[PATH_MAX];
    char input[PATH_MAX + sizeof "/" EXAMPLES_FILE];
    if (!realpath(search->options.output, directory)) {
        quit(EXIT_FAILURE, "cannot find %s", search->options.output);
    }
    snprintf(input, sizeof input, "%s/" EXAMPLES_FILE, directory);

    hydra_run_options options = {
        .name = "gridsearch",
        .command = worker_command(),
        .inputs = (const char *[]){input, NULL},
        .result = on_loss,
        .result_type = &gridsearch__loss__descriptor,
        .log = print_log,
        .context = search,
    };
    hydra_status status;
    hydra_run *run = hydra_run_start(&options, &status);
    for (int i = 0; i < grid_trial_count(grid); i++) {
        Gridsearch__Trial trial = grid_trial(grid, i);
        if (!hydra_run_put(run, &trial.base)) {
            break;
        }
    }
    if (!hydra_run_finish(run, &status)) {
        quit(EXIT_FAILURE, "%s", status.message);
    }
}

static void search_serially(search *search, int first, int step) {
    const grid *grid = &search->options.grid;
    for (int i = first; i < grid_trial_count(grid); i += step) {
        Gridsearch__Trial trial = grid_trial(grid, i);
        record_loss(search, i, trial_run(&trial, &search->examples, search->folds));
    }
}

/* ---- Before and after ---- */

static void check_examples(const search *search, int label_count) {
    const grid *grid = &search->options.grid;
    if (label_count < 2) {
        quit(EXIT_FAILURE, "every example has the same label, so there is nothing to learn");
    }
    if (search->examples.count < grid->fold_count) {
        quit(EXIT_FAILURE, "%d examples cannot fill %d folds; lower --folds",
             search->examples.count, grid->fold_count);
    }
    if (!grid->is_regression && label_count > MOST_CLASSES) {
        quit(EXIT_FAILURE,
             "there are %d classes, and the limit is %d; for amounts use --regression", label_count,
             MOST_CLASSES);
    }
    double largest = examples_largest_value(&search->examples);
    if (largest > LARGE_VALUE) {
        fprintf(stderr, "gridsearch: features reach %g; --scale is usually better and faster\n",
                largest);
    }
}

static void prepare(search *search, char subtitle[SUBTITLE_SIZE]) {
    const options *options = &search->options;
    grid *grid = &search->options.grid;
    examples *examples = &search->examples;
    *examples =
        options->file ? examples_read(options->file) : examples_make_up(options->made_up_count);
    if (options->scales) {
        examples_scale(examples);
    }
    grid->is_regression |= !examples_have_whole_labels(examples);
    int label_count = examples_count_labels(examples);
    check_examples(search, label_count);
    search->folds = examples_deal(examples, grid->fold_count);
    grid_prepare(grid, examples);
    snprintf(subtitle, SUBTITLE_SIZE, "%d-fold cross-validation on %d %sexamples %s %d %s",
             grid->fold_count, examples->count, options->file ? "" : "made-up ",
             grid->is_regression ? "with" : "in", label_count,
             grid->is_regression ? "values, as a regression" : "classes");
}

static void save_examples(const search *search) {
    output_file file = output_open(search->options.output, EXAMPLES_FILE);
    examples_write(&search->examples, file.stream);
    output_close(&file);
    file = output_open(search->options.output, FOLDS_FILE);
    for (int i = 0; i < search->examples.count; i++) {
        fprintf(file.stream, "%d\n", search->folds[i] + 1);
    }
    output_close(&file);
}

static bool is_at_edge(axis axis, int index) {
    return axis.count > 1 && (index == 0 || index == axis.count - 1);
}

static void save_results(const options *options, const char *subtitle) {
    const grid *grid = &options->grid;
    output_file file = output_open(options->output, TABLE_FILE);
    grid_write_table(grid, file.stream);
    output_close(&file);
    file = output_open(options->output, HEAT_MAP_FILE);
    grid_draw(grid, subtitle, file.stream);
    output_close(&file);

    cell best = grid_best(grid);
    printf("Best %s: %.2f%% at C = %g, gamma = %g\n", grid_score_name(grid), grid_score(grid, best),
           exp2(axis_exponent(grid->costs, best.cost)),
           exp2(axis_exponent(grid->gammas, best.gamma)));
    fflush(stdout);
    if (is_at_edge(grid->costs, best.cost) || is_at_edge(grid->gammas, best.gamma)) {
        fputs("gridsearch: that is at the grid's edge, so a wider one may do better\n", stderr);
    }
    fprintf(stderr, "gridsearch: the heat map is %s/" HEAT_MAP_FILE "\n", options->output);
}

int main(int argc, char **argv) {
    if (is_worker(argc, argv)) {
        return work();
    }
    search search = {.options = options_parse(argc, argv)};
    const options *options = &search.options;
    char subtitle[SUBTITLE_SIZE];
    prepare(&search, subtitle);
    fprintf(stderr, "gridsearch: %s\n", subtitle);
    if (options->part_count > 0) {
        search_serially(&search, options->part - 1, options->part_count);
        printf("Did %d of %d trials\n", search.done_count, grid_trial_count(&options->grid));
    } else {
        save_examples(&search);
        if (options->is_serial) {
            search_serially(&search, 0, 1);
        } else {
            search_on_cluster(&search);
        }
        save_results(options, subtitle);
    }
    free(options->grid.losses);
    free(search.folds);
    examples_free(&search.examples);
    return EXIT_SUCCESS;
}
