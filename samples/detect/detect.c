/* Pipe: frames go through a HOG detector on whichever OpenCL devices are free, and get boxes. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "samples/detect/record.h"
#include "samples/detect/training.h"
#include "samples/skeletons/roles.h"

#define EXIT_WRONG_USAGE 2
#define DEFAULT_FRAMES 120
#define MOST_FRAMES 10000
#define MOST_SEED 1000000000

static const char HELP[] =
    "Usage: detect [--frames N] [--seed N] [--device KIND] [--check] [--serial] [--output DIR]\n"
    "\n"
    "Finds walking figures in a generated film, and writes each frame with boxes around them.\n"
    "The detector is trained on generated scenes too, so it will not find real people.\n"
    "\n"
    "  --frames N     from 1 to 10000 [120]\n"
    "  --seed N       chooses the street and who walks in it [1]\n"
    "  --device KIND  the OpenCL devices to use: cpu, gpu or any [any]\n"
    "  --check        compare every score with that of the scalar reference\n"
    "  --serial       use only the scalar reference, in this process\n"
    "  --output DIR   [detect-output]\n"
    "\n"
    "Example:\n"
    "  samples/run detect --frames 300 --seed 7\n";

typedef struct film {
    int frames;
    uint64_t seed;
    Hydra__V1__Requirements__DeviceChoice device;
    bool checks;
    bool is_serial;
    const char *directory;

    float model[MODEL_SIZE];
    box figures[MOST_FRAMES][SCENE_FIGURES];
    record record;
    hydra_run *run;
} film;

/* ---- The command line ---- */

static _Noreturn void refuse(const char *message) {
    fprintf(stderr, "%s%sSee \"detect --help\".\n", message, message[0] ? "\n" : "");
    exit(EXIT_WRONG_USAGE);
}

static long parse_number(const char *text, long least, long most, const char *complaint) {
    char *end;
    long number = strtol(text, &end, 10);
    if (end == text || *end || number < least || number > most) {
        refuse(complaint);
    }
    return number;
}

static Hydra__V1__Requirements__DeviceChoice parse_device(const char *text) {
    if (!strcmp(text, "cpu")) {
        return HYDRA__V1__REQUIREMENTS__DEVICE_CHOICE__CPU;
    }
    if (!strcmp(text, "gpu")) {
        return HYDRA__V1__REQUIREMENTS__DEVICE_CHOICE__GPU;
    }
    if (strcmp(text, "any")) {
        refuse("--device needs cpu, gpu or any");
    }
    return HYDRA__V1__REQUIREMENTS__DEVICE_CHOICE__ANY;
}

static void parse_flags(int argc, char **argv, film *film) {
    static const struct option flags[] = {
        {"frames", required_argument, NULL, 'f'}, {"seed", required_argument, NULL, 'r'},
        {"device", required_argument, NULL, 'd'}, {"check", no_argument, NULL, 'c'},
        {"serial", no_argument, NULL, 's'},       {"output", required_argument, NULL, 'o'},
        {"help", no_argument, NULL, 'h'},         {0},
    };
    for (int flag; (flag = getopt_long(argc, argv, "h", flags, NULL)) != -1;) {
        if (flag == 'f') {
            film->frames = (int)parse_number(optarg, 1, MOST_FRAMES, "--frames needs 1 to 10000");
        } else if (flag == 'r') {
            film->seed = parse_number(optarg, 0, MOST_SEED, "--seed needs 0 to 1000000000");
        } else if (flag == 'd') {
            film->device = parse_device(optarg);
        } else if (flag == 'c') {
            film->checks = true;
        } else if (flag == 's') {
            film->is_serial = true;
        } else if (flag == 'o') {
            film->directory = optarg;
        } else if (flag == 'h') {
            fputs(HELP, stdout);
            exit(EXIT_SUCCESS);
        } else {
            refuse("");
        }
    }
    if (optind < argc) {
        refuse("detect takes only flags: it makes its own frames");
    }
    if (film->checks && film->is_serial) {
        refuse("--check compares a device with the reference, and --serial uses no device");
    }
}

/* ---- The film ---- */

/* The pixels last until the next call. */
static uint8_t *shoot(film *film, int number) {
    static scene scene;
    scene_draw(&scene, film->seed, number);
    memcpy(film->figures[number], scene.figures, sizeof scene.figures);
    return scene.pixels;
}

static bool detect_serially(film *film, hydra_status *status) {
    static scores scores;
    bool is_saved = true;
    for (int number = 0; is_saved && number < film->frames; number++) {
        const uint8_t *pixels = shoot(film, number);
        hog_scan(pixels, film->model, &scores);
        box boxes[MOST_BOXES];
        size_t count = choose_boxes(&scores, boxes);
        ProtobufCBinaryData png;
        if (!(png.data = draw_boxes(pixels, boxes, count, &png.len))) {
            return hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
        }
        is_saved = record_frame(&film->record, png, boxes, count, film->figures[number]);
        free(png.data);
    }
    return is_saved;
}

static void take_picture(const void *result, int64_t index, void *context) {
    const Detect__Picture *picture = result;
    film *film = context;
    box boxes[MOST_BOXES];
    size_t count = boxes_of(picture->findings, boxes);
    record_findings(&film->record, picture->findings);
    if (!record_frame(&film->record, picture->png, boxes, count, film->figures[index])) {
        hydra_run_cancel(film->run);
    }
}

static void print_news(hydra_log_level level, const char *message, void *context) {
    (void)level, (void)context;
    fprintf(stderr, "%s\n", message);
}

/* This program travels to the nodes as an input file, so they need not share a file system. */
static hydra_run *start_run(film *film, hydra_status *status) {
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program)) {
        hydra_status_set(status, HYDRA_NOT_FOUND, "cannot find this program: %s", strerror(errno));
        return NULL;
    }
    char command[NAME_MAX + sizeof "./"];
    snprintf(command, sizeof command, "./%s", basename(program));
    Hydra__V1__Requirements requirements = HYDRA__V1__REQUIREMENTS__INIT;
    requirements.device = film->device;
    hydra_run_options options = {
        .name = "detect",
        .command = (const char *[]){command, "--worker", NULL},
        .inputs = (const char *[]){program, NULL},
        .requirements = &requirements,
        .result = take_picture,
        .result_type = &detect__picture__descriptor,
        .keep_order = true,
        .log = print_news,
        .context = film,
    };
    return hydra_run_start(&options, status);
}

static bool detect_on_cluster(film *film, hydra_status *status) {
    film->run = start_run(film, status);
    Detect__Frame frame = DETECT__FRAME__INIT;
    frame.model = film->model;
    frame.n_model = MODEL_SIZE;
    frame.check = film->checks;
    bool is_going = film->run != NULL;
    for (int number = 0; is_going && number < film->frames; number++) {
        frame.pixels = (ProtobufCBinaryData){FRAME_PIXELS, shoot(film, number)};
        is_going = hydra_run_put(film->run, &frame.base);
    }
    return hydra_run_finish(film->run, status);
}

static bool detect(film *film, hydra_status *status) {
    fprintf(stderr, "Training on %d generated scenes. The detector has never seen a photograph.\n",
            TRAINING_SCENES);
    if (!train_model(film->model)) {
        return hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
    }
    fprintf(stderr, "Searching %d frames of a scene that it was not trained on.\n", film->frames);
    return film->is_serial ? detect_serially(film, status) : detect_on_cluster(film, status);
}

int main(int argc, char **argv) {
    hydra_status status;
    if (is_worker(argc, argv)) {
        return conclude(run_worker(&status), &status);
    }
    static film film;
    film.frames = DEFAULT_FRAMES;
    film.seed = 1;
    film.device = HYDRA__V1__REQUIREMENTS__DEVICE_CHOICE__ANY;
    film.directory = "detect-output";
    parse_flags(argc, argv, &film);
    if (!record_open(&film.record, film.directory, &status)) {
        return conclude(false, &status);
    }
    bool ok = detect(&film, &status);
    return conclude(record_close(&film.record, &status) && ok, &status);
}
