/* Reading render's command line. */
#include "samples/render/options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "samples/render/film.h"

#define HEAD_VOLUME "/usr/share/doc/libvolpack1-dev/examples/brainsmall.den"
#define LEAST_SIZE 16
#define MOST_SIZE 2048
#define MOST_DETAIL 4
#define EXIT_USAGE 2

static const char help[] =
    "Usage: render [OPTION]...\n"
    "\n"
    "Renders one turn of a head with VolPack, on a cluster. Open DIR/index.html to watch the\n"
    "frames arrive. The animation is DIR/animation.webp.\n"
    "\n"
    "  --output DIR   where the files go, in place of an earlier run's [render-output]\n"
    "  --frames N     from 1 to 3600 [360]\n"
    "  --size PIXELS  their width and height, from 16 to 2048 [512]\n"
    "  --detail N     resamples the volume N times finer, from 1 to 4 [2]\n"
    "  --volume FILE  a .den file [$RENDER_VOLUME, or the head in libvolpack1-dev]\n"
    "  --serial       renders in this process, with no cluster\n"
    "  --part K/N     renders only every Nth frame, beginning with the Kth\n"
    "\n"
    "Example: samples/run render --size 768 --detail 3\n";

static int read_number(const char *flag, const char *text, char last, int least, int most) {
    char *end;
    long number = strtol(text, &end, 10);
    if (end == text || *end != last || number < least || number > most) {
        fprintf(stderr, "render: %s must be a number from %d to %d\n", flag, least, most);
        exit(EXIT_USAGE);
    }
    return (int)number;
}

static void read_part(options *options, const char *text) {
    const char *slash = strchr(text, '/');
    options->part_count =
        read_number("the N of --part K/N", slash ? slash + 1 : "", '\0', 1, MOST_FRAMES);
    options->part = read_number("the K of --part K/N", text, '/', 1, options->part_count);
}

static void take_flag(options *options, int letter) {
    switch (letter) {
    case 'o':
        options->output = optarg;
        break;
    case 'f':
        options->frame_count = read_number("--frames", optarg, '\0', 1, MOST_FRAMES);
        break;
    case 'z':
        options->size = read_number("--size", optarg, '\0', LEAST_SIZE, MOST_SIZE);
        break;
    case 'd':
        options->detail = read_number("--detail", optarg, '\0', 1, MOST_DETAIL);
        break;
    case 'v':
        options->volume = optarg;
        break;
    case 's':
        options->is_serial = true;
        break;
    case 'p':
        read_part(options, optarg);
        break;
    case 'w':
        options->is_worker = true;
        break;
    case 'h':
        fputs(help, stdout);
        exit(EXIT_SUCCESS);
    default:
        fputs("render: see --help\n", stderr);
        exit(EXIT_USAGE);
    }
}

options options_read(int argc, char **argv) {
    static const struct option flags[] = {
        {"output", required_argument, NULL, 'o'}, {"frames", required_argument, NULL, 'f'},
        {"size", required_argument, NULL, 'z'},   {"detail", required_argument, NULL, 'd'},
        {"volume", required_argument, NULL, 'v'}, {"serial", no_argument, NULL, 's'},
        {"part", required_argument, NULL, 'p'},   {"worker", no_argument, NULL, 'w'},
        {"help", no_argument, NULL, 'h'},         {0},
    };
    const char *volume = getenv("RENDER_VOLUME");
    options options = {
        .output = "render-output",
        .volume = volume ? volume : HEAD_VOLUME,
        .frame_count = 360,
        .size = 512,
        .detail = 2,
        .part = 1,
        .part_count = 1,
    };
    for (int letter; (letter = getopt_long(argc, argv, "h", flags, NULL)) != -1;) {
        take_flag(&options, letter);
    }
    if (optind < argc || options.part > options.frame_count) {
        fprintf(stderr, "render: %s (see --help)\n",
                optind < argc ? "it takes only options" : "that --part has no frames");
        exit(EXIT_USAGE);
    }
    return options;
}
