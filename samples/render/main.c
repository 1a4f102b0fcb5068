/* Renders one turn of a volume through the map skeleton. The program is its own worker. */
#include <hydra/run.h>
#include <hydra/worker.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "samples/render/film.h"
#include "samples/render/options.h"
#include "samples/render/painter.h"
#include "samples/render/volume.h"

/* ---- The worker ---- */

static void paint_item(hydra_item *item, const void *view, void *painter) {
    hydra_status status;
    const Render__Frame *frame = painter_paint(painter, view, &status);
    if (frame) {
        hydra_item_reply(item, &frame->base);
    } else {
        hydra_item_fail(item, status.code, "%s", status.message);
    }
}

static bool work(const options *options, hydra_status *status) {
    painter painter = {.volume_file = options->volume};
    hydra_stage stage = {.handle = paint_item, .input_type = &render__view__descriptor};
    bool ok = hydra_work(&stage, 1, &painter, status);
    painter_free(&painter);
    return ok;
}

/* ---- The client ---- */

typedef struct client {
    const options *options;
    film *film;
    hydra_run *run;
    hydra_status failure; /* to open the film or save a frame */
} client;

static Render__View first_view(const options *options) {
    Render__View view = RENDER__VIEW__INIT;
    view.frame = options->part - 1;
    view.frame_count = options->frame_count;
    view.size = options->size;
    view.detail = options->detail;
    return view;
}

static bool open_film(client *client, hydra_status *status) {
    const options *options = client->options;
    client->film = film_create(options->output, options->frame_count, status);
    if (client->film) {
        fprintf(stderr, "render: to watch, open %s/" VIEWER_FILE " in a browser\n",
                options->output);
    }
    return client->film != NULL;
}

static bool save_frame(client *client, const Render__Frame *frame, hydra_status *status) {
    if (isatty(STDERR_FILENO)) {
        fprintf(stderr, "frame %d of %d\r", frame->number + 1, client->options->frame_count);
    }
    return film_add(client->film, frame, status);
}

static bool render_serially(client *client, hydra_status *status) {
    const options *options = client->options;
    painter painter = {.volume_file = options->volume};
    bool ok = open_film(client, status);
    for (Render__View view = first_view(options); ok && view.frame < view.frame_count;
         view.frame += options->part_count) {
        const Render__Frame *frame = painter_paint(&painter, &view, status);
        ok = frame && save_frame(client, frame, status);
    }
    painter_free(&painter);
    return ok;
}

static void on_frame(const void *frame, int64_t index, void *context) {
    (void)index;
    client *client = context;
    if (!save_frame(client, frame, &client->failure)) {
        hydra_run_cancel(client->run);
    }
}

static void on_log(hydra_log_level level, const char *message, void *context) {
    (void)level;
    (void)context;
    fprintf(stderr, "render: %s\n", message);
}

/* The nodes are sent the program and the volume, and find each under its last name. */
static hydra_run *start_run(client *client, hydra_status *status) {
    char program[PATH_MAX];
    char volume[PATH_MAX];
    if (!realpath("/proc/self/exe", program) || !realpath(client->options->volume, volume)) {
        hydra_status_set(status, HYDRA_NOT_FOUND, "the program or its volume has been removed");
        return NULL;
    }
    char command[NAME_MAX + sizeof "./"];
    snprintf(command, sizeof command, "./%s", basename(program));
    hydra_run_options options = {
        .name = "render",
        .command = (const char *[]){command, "--worker", "--volume", basename(volume), NULL},
        .inputs = (const char *[]){program, volume, NULL},
        .result = on_frame,
        .result_type = &render__frame__descriptor,
        .keep_order = true,
        .log = on_log,
        .context = client,
    };
    return hydra_run_start(&options, status);
}

static bool render_on_cluster(client *client, hydra_status *status) {
    client->run = start_run(client, status);
    /* In this order, an earlier film is kept if there is no cluster to make another. */
    if (client->run && !open_film(client, &client->failure)) {
        hydra_run_cancel(client->run);
    }
    Render__View view = first_view(client->options);
    while (client->film && view.frame < view.frame_count &&
           hydra_run_put(client->run, &view.base)) {
        view.frame += client->options->part_count;
    }
    bool ok = hydra_run_finish(client->run, status);
    if (client->failure.code != HYDRA_OK) {
        *status = client->failure;
        return false;
    }
    return ok;
}

static bool check_volume(const options *options, hydra_status *status) {
    volume volume;
    bool ok = volume_read(&volume, options->volume, options->detail, status);
    free(volume.densities);
    return ok;
}

static bool render(const options *options, hydra_status *status) {
    client client = {.options = options};
    bool ok = check_volume(options, status) &&
              (options->is_serial ? render_serially : render_on_cluster)(&client, status) &&
              film_save_animation(client.film, status);
    if (ok) {
        printf("%s/" ANIMATION_FILE "\n", options->output);
    }
    if (client.film) {
        film_destroy(client.film);
    }
    return ok;
}

int main(int argc, char **argv) {
    options options = options_read(argc, argv);
    hydra_status status;
    if (options.is_worker ? work(&options, &status) : render(&options, &status)) {
        return EXIT_SUCCESS;
    }
    fprintf(stderr, "render: %s\n", status.message);
    return EXIT_FAILURE;
}
