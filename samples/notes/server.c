/*
 * All four kinds of call: notes_server [ADDRESS]
 *
 * Search and Read are marked blocking, so they read top to bottom. Import uses callbacks, and so
 * needs no thread while it waits.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "samples/notes/notes.hydra.h"

#define MOST_NOTES 100000
#define LONGEST_NOTE 4096
#define GRACE_MS 5000

/* Handlers run on several threads at once. A note never changes once it is in. */
typedef struct notebook {
    pthread_mutex_t lock;
    char *texts[MOST_NOTES];
    uint32_t count;
} notebook;

static notebook book = {.lock = PTHREAD_MUTEX_INITIALIZER};
static hydra_server *server;

/* Returns the note's number, or 0 having failed the call. */
static uint32_t store(hydra_call *call, const char *text) {
    if (strlen(text) > LONGEST_NOTE) {
        hydra_call_fail(call, HYDRA_INVALID_ARGUMENT, "a note may have %d bytes", LONGEST_NOTE);
        return 0;
    }
    pthread_mutex_lock(&book.lock);
    bool fits = book.count < MOST_NOTES && (book.texts[book.count] = strdup(text));
    uint32_t number = fits ? ++book.count : 0;
    pthread_mutex_unlock(&book.lock);
    if (!fits) {
        hydra_call_fail(call, HYDRA_RESOURCE_EXHAUSTED, "the notebook is full");
    }
    return number;
}

static bool look_up(uint32_t number, Notes__Note *note) {
    pthread_mutex_lock(&book.lock);
    note->number = number;
    note->text = number >= 1 && number <= book.count ? book.texts[number - 1] : NULL;
    pthread_mutex_unlock(&book.lock);
    return note->text != NULL;
}

static void add(notes_notes_add_call *call, const Notes__Note *request, void *state) {
    (void)state;
    Notes__Note note = *request;
    if ((note.number = store(call->base, request->text))) {
        notes_notes_add_reply(call, &note);
    }
}

static void search(notes_notes_search_call *call, const Notes__Query *query, void *state) {
    (void)state;
    Notes__Note note = NOTES__NOTE__INIT;
    for (uint32_t number = 1; look_up(number, &note); number++) {
        if (strstr(note.text, query->text) && !notes_notes_search_send_wait(call, &note)) {
            break;
        }
    }
    hydra_call_finish(call->base);
}

static void read_notes(notes_notes_read_call *call, void *state) {
    (void)state;
    Notes__Note note = NOTES__NOTE__INIT;
    for (const Notes__Bookmark *bookmark; (bookmark = notes_notes_read_receive(call));) {
        if (!look_up(bookmark->number, &note)) {
            hydra_call_fail(call->base, HYDRA_NOT_FOUND, "there is no note %u", bookmark->number);
            return;
        }
        notes_notes_read_send_wait(call, &note);
    }
    hydra_call_finish(call->base);
}

static void on_import_note(notes_notes_import_call *call, const Notes__Note *note, void *summary) {
    ((Notes__Summary *)summary)->added += store(call->base, note->text) != 0;
}

static void on_import_end(notes_notes_import_call *call, void *summary) {
    notes_notes_import_reply(call, summary);
}

static void on_import_cancelled(notes_notes_import_call *call, const hydra_status *reason,
                                void *summary) {
    (void)summary;
    hydra_call_fail(call->base, reason->code, "%s", reason->message);
}

static void on_import_done(notes_notes_import_call *call, void *summary) {
    (void)call;
    free(summary);
}

static void import(notes_notes_import_call *call, void *state) {
    (void)state;
    Notes__Summary *summary = malloc(sizeof *summary);
    if (!summary) {
        hydra_call_fail(call->base, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
        return;
    }
    notes__summary__init(summary);
    notes_notes_import_events events = {
        .message = on_import_note,
        .end = on_import_end,
        .cancelled = on_import_cancelled,
        .done = on_import_done,
    };
    notes_notes_import_listen(call, &events, summary);
}

static void on_signal(int number) {
    (void)number;
    hydra_server_shutdown(server, GRACE_MS); /* NOLINT(bugprone-signal-handler): it is safe */
}

int main(int argc, char **argv) {
    hydra_status status;
    server = hydra_server_create(
        &(hydra_server_options){.listen = argc > 1 ? argv[1] : "localhost:7001"}, &status);
    if (!server) {
        fprintf(stderr, "%s\n", status.message);
        return 1;
    }
    notes_notes_handlers handlers = {
        .add = add,
        .search = search,
        .import = import,
        .read = read_notes,
        .blocking = {.search = true, .read = true},
    };
    notes_notes_serve(server, &handlers, NULL);
    signal(SIGINT, on_signal);
    signal(SIGTERM, on_signal);
    fprintf(stderr, "listening on %s\n", hydra_server_address(server));

    hydra_code result = hydra_server_run(server);

    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    hydra_server_destroy(server);
    return result == HYDRA_OK ? 0 : 1;
}
