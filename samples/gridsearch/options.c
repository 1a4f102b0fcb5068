/* The command line. */
#include "samples/gridsearch/options.h"

#include <getopt.h>
#include <math.h>

#include "samples/gridsearch/support.h"

#define DEFAULT_EXAMPLES 600
#define MOST_FOLDS 1000
#define MOST_STEPS 100
#define LARGEST_EXPONENT 100
/* So that 0 to 0.3 by 0.1 has its last step. */
#define STEP_TOLERANCE 1e-9

static const char help[] =
    "Usage: gridsearch [FLAGS] [FILE]\n"
    "\n"
    "Finds the best C and gamma for an SVM with the RBF kernel, by cross-validation\n"
    "on a cluster, and draws a heat map. FILE is in LIBSVM's format, or is - for\n"
    "standard input. Without it, the examples are made up.\n"
    "\n"
    "  --log2c FROM,TO,STEP  the exponents of C to try [-5,15,2]\n"
    "  --log2g FROM,TO,STEP  those of gamma [-15,3,2]\n"
    "  --folds COUNT         [5]\n"
    "  --scale               first divide each feature by its largest size\n"
    "  --regression          predict numbers, not classes [if a label has a fraction]\n"
    "  --examples COUNT      how many to make up [600]\n"
    "  --output DIR          where the results go [gridsearch-output]\n"
    "  --serial              work in this process, with no cluster\n"
    "  --part K/N            with --serial: do only every Nth trial, for timing\n"
    "  --help                show this help\n"
    "\n"
    "Example:\n"
    "  samples/run gridsearch --scale --log2c 0,8,1 heart.txt\n";

static int parse_count(const char *flag, const char *text, int least, int most) {
    char *end;
    long count = strtol(text, &end, 10);
    if (*end || count < least || count > most) {
        quit(EXIT_WRONG_USAGE, "%s needs a whole number from %d to %d", flag, least, most);
    }
    return (int)count;
}

/* As for LIBSVM's grid.py, it may run either way. One number is an axis too. */
static axis parse_axis(const char *flag, const char *text) {
    double from = NAN;
    double to = NAN;
    double step = 1;
    int length = 0;
    if (sscanf(text, "%lf%n,%lf%n,%lf%n", &from, &length, &to, &length, &step, &length) == 1) {
        to = from;
    }
    double steps = floor(fabs((to - from) / step) + STEP_TOLERANCE);
    if (text[length] || !(fabs(from) <= LARGEST_EXPONENT && fabs(to) <= LARGEST_EXPONENT) ||
        !isfinite(step) || !(steps < MOST_STEPS)) {
        quit(EXIT_WRONG_USAGE,
             "%s needs FROM,TO,STEP, such as -5,15,2, with up to %d exponents from -%d to %d", flag,
             MOST_STEPS, LARGEST_EXPONENT, LARGEST_EXPONENT);
    }
    step = fabs(step);
    return (axis){from <= to ? from : from - steps * step, step, (int)steps + 1};
}

static void parse_part(options *options, const char *text) {
    int length = 0;
    if (sscanf(text, "%6d/%6d%n", &options->part, &options->part_count, &length) != 2 ||
        text[length] || options->part < 1 || options->part > options->part_count) {
        quit(EXIT_WRONG_USAGE, "--part needs K/N, with K from 1 to N");
    }
}

static void apply_flag(options *options, int flag, const char *value) {
    switch (flag) {
    case 'c':
        options->grid.costs = parse_axis("--log2c", value);
        break;
    case 'g':
        options->grid.gammas = parse_axis("--log2g", value);
        break;
    case 'f':
        options->grid.fold_count = parse_count("--folds", value, 2, MOST_FOLDS);
        break;
    case 'x':
        options->scales = true;
        break;
    case 'r':
        options->grid.is_regression = true;
        break;
    case 'n':
        options->made_up_count = parse_count("--examples", value, 2, MOST_EXAMPLES);
        break;
    case 'o':
        options->output = value;
        break;
    case 's':
        options->is_serial = true;
        break;
    case 'p':
        parse_part(options, value);
        break;
    case 'h':
        fputs(help, stdout);
        exit(EXIT_SUCCESS);
    default:
        quit(EXIT_WRONG_USAGE, "see --help");
    }
}

options options_parse(int argc, char **argv) {
    static const struct option flags[] = {
        {"log2c", required_argument, NULL, 'c'},
        {"log2g", required_argument, NULL, 'g'},
        {"folds", required_argument, NULL, 'f'},
        {"scale", no_argument, NULL, 'x'},
        {"regression", no_argument, NULL, 'r'},
        {"examples", required_argument, NULL, 'n'},
        {"output", required_argument, NULL, 'o'},
        {"serial", no_argument, NULL, 's'},
        {"part", required_argument, NULL, 'p'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    options options = {
        .grid = {.costs = {-5, 2, 11}, .gammas = {-15, 2, 10}, .fold_count = 5},
        .output = "gridsearch-output",
    };
    for (int flag; (flag = getopt_long(argc, argv, "h", flags, NULL)) != -1;) {
        apply_flag(&options, flag, optarg);
    }
    if (argc - optind > 1) {
        quit(EXIT_WRONG_USAGE, "it takes one file; see --help");
    }
    if (options.part_count > 0 && !options.is_serial) {
        quit(EXIT_WRONG_USAGE, "--part needs --serial");
    }
    if (!options.output[0]) {
        quit(EXIT_WRONG_USAGE, "--output needs a directory");
    }
    options.file = argv[optind];
    if (options.file && options.made_up_count > 0) {
        quit(EXIT_WRONG_USAGE, "--examples makes examples up, so give either it or a file");
    }
    if (options.made_up_count == 0) {
        options.made_up_count = DEFAULT_EXAMPLES;
    }
    return options;
}
