/* Writing a film's files. Each appears whole, since a browser may be watching. */
#include "samples/render/film.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <webp/mux.h>

#include "samples/skeletons/directories.h"

#define FRAME_FILE "frame-%04d.png"
#define FACTS_FILE "film.js"
#define PARTIAL_FILE ".partial"
#define TEXT_SIZE 64

#define TURN_MS 12000

/* Browsers slow down frames that are any shorter. */
#define SHORTEST_FRAME_MS 20

static const uint8_t viewer[] = {
#include "samples/render/viewer.inc"
};

struct film {
    const char *name;
    int directory;
    int frame_ms;
    WebPMux *animation;
};

static bool write_file(const film *film, const char *name, const void *data, size_t size_bytes,
                       hydra_status *status) {
    int fd = openat(film->directory, PARTIAL_FILE, O_WRONLY | O_CREAT | O_TRUNC, DEFFILEMODE);
    FILE *stream = fd >= 0 ? fdopen(fd, "wb") : NULL;
    bool is_written = stream && fwrite(data, size_bytes, 1, stream) == 1;
    bool is_closed = stream && fclose(stream) == 0;
    if (is_written && is_closed &&
        renameat(film->directory, PARTIAL_FILE, film->directory, name) == 0) {
        return true;
    }
    hydra_status_set(status, HYDRA_UNAVAILABLE, "cannot write %s/%s: %s (choose another --output)",
                     film->name, name, strerror(errno));
    unlinkat(film->directory, PARTIAL_FILE, 0);
    return false;
}

static bool open_directory(film *film, hydra_status *status) {
    bool exists = make_directories(film->name);
    film->directory = exists ? open(film->name, O_RDONLY | O_DIRECTORY) : -1;
    return film->directory >= 0 ||
           hydra_status_set(status, HYDRA_UNAVAILABLE,
                            "cannot use the directory %s: %s (choose another --output)", film->name,
                            strerror(errno));
}

static bool has_file(const film *film, const char *name) {
    return faccessat(film->directory, name, F_OK, 0) == 0;
}

/* Only a directory that has held a film is cleared, and no other page is overwritten. */
static bool remove_earlier_film(const film *film, hydra_status *status) {
    if (!has_file(film, FACTS_FILE)) {
        return !has_file(film, VIEWER_FILE) ||
               hydra_status_set(status, HYDRA_ALREADY_EXISTS,
                                "%s has an " VIEWER_FILE " of its own (choose another --output)",
                                film->name);
    }
    unlinkat(film->directory, ANIMATION_FILE, 0);
    for (int number = 0; number < MOST_FRAMES; number++) {
        char name[TEXT_SIZE];
        snprintf(name, sizeof name, FRAME_FILE, number);
        unlinkat(film->directory, name, 0);
    }
    return true;
}

static bool write_viewer(const film *film, int frame_count, hydra_status *status) {
    char facts[TEXT_SIZE];
    int length = snprintf(facts, sizeof facts, "const film = {frameCount: %d, frameMs: %d};\n",
                          frame_count, film->frame_ms);
    return write_file(film, FACTS_FILE, facts, (size_t)length, status) &&
           write_file(film, VIEWER_FILE, viewer, sizeof viewer, status);
}

film *film_create(const char *directory, int frame_count, hydra_status *status) {
    film *film = malloc(sizeof *film);
    if (!film) {
        hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
        return NULL;
    }
    int frame_ms = TURN_MS / frame_count;
    *film = (struct film){
        .name = directory,
        .frame_ms = frame_ms > SHORTEST_FRAME_MS ? frame_ms : SHORTEST_FRAME_MS,
        .animation = WebPMuxNew(),
    };
    if (open_directory(film, status) && remove_earlier_film(film, status) &&
        write_viewer(film, frame_count, status)) {
        return film;
    }
    film_destroy(film);
    return NULL;
}

void film_destroy(film *film) {
    if (film) {
        if (film->directory >= 0) {
            close(film->directory);
        }
        WebPMuxDelete(film->animation);
        free(film);
    }
}

static bool check_mux(WebPMuxError error, hydra_status *status) {
    return error == WEBP_MUX_OK ||
           hydra_status_set(status, HYDRA_INTERNAL, "cannot make the animation: WebP error %d",
                            error);
}

bool film_add(film *film, const Render__Frame *frame, hydra_status *status) {
    char name[TEXT_SIZE];
    snprintf(name, sizeof name, FRAME_FILE, frame->number);
    WebPMuxFrameInfo picture = {
        .bitstream = {frame->webp.data, frame->webp.len},
        .duration = film->frame_ms,
        .id = WEBP_CHUNK_ANMF,
        .blend_method = WEBP_MUX_NO_BLEND,
    };
    return write_file(film, name, frame->png.data, frame->png.len, status) &&
           check_mux(WebPMuxPushFrame(film->animation, &picture, true), status);
}

bool film_save_animation(film *film, hydra_status *status) {
    WebPMuxAnimParams endless = {.loop_count = 0};
    WebPData data = {0};
    bool ok = check_mux(WebPMuxSetAnimationParams(film->animation, &endless), status) &&
              check_mux(WebPMuxAssemble(film->animation, &data), status) &&
              write_file(film, ANIMATION_FILE, data.bytes, data.size, status);
    WebPDataClear(&data);
    return ok;
}
