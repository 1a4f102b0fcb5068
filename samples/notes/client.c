/*
 * All four kinds of blocking call: notes_client [TARGET]
 *
 * A stream that failed to open is NULL, which its functions accept, so each call is checked once.
 */
#include <stdio.h>

#include "samples/notes/notes.hydra.h"

static const hydra_call_options options = {.timeout_ms = 5000};

static bool add(hydra_channel *channel, hydra_status *status) {
    Notes__Note note = NOTES__NOTE__INIT;
    note.text = "buy milk";
    Notes__Note *added = notes_notes_add(channel, &note, &options, status);
    if (added) {
        printf("added note %u\n", added->number);
    }
    hydra_message_free(added);
    return added != NULL;
}

static bool import(hydra_channel *channel, hydra_status *status) {
    char *texts[] = {"buy bread", "water the plants", "buy stamps"};
    notes_notes_import_stream *stream = notes_notes_import(channel, &options, status);
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        Notes__Note note = NOTES__NOTE__INIT;
        note.text = texts[i];
        notes_notes_import_write_wait(stream, &note);
    }
    Notes__Summary *summary = notes_notes_import_close(stream, status);
    if (summary) {
        printf("imported %u notes\n", summary->added);
    }
    hydra_message_free(summary);
    return summary != NULL;
}

static bool search(hydra_channel *channel, hydra_status *status) {
    Notes__Query query = NOTES__QUERY__INIT;
    query.text = "buy";
    notes_notes_search_stream *stream = notes_notes_search(channel, &query, &options, status);
    for (const Notes__Note *note; (note = notes_notes_search_read(stream));) {
        printf("found %u: %s\n", note->number, note->text);
    }
    return notes_notes_search_close(stream, status);
}

static bool read_backwards(hydra_channel *channel, hydra_status *status) {
    notes_notes_read_stream *stream = notes_notes_read(channel, &options, status);
    Notes__Bookmark bookmark = NOTES__BOOKMARK__INIT;
    for (bookmark.number = 3; bookmark.number > 0; bookmark.number--) {
        notes_notes_read_write_wait(stream, &bookmark);
        const Notes__Note *note = notes_notes_read_read(stream);
        if (note) {
            printf("read %u: %s\n", note->number, note->text);
        }
    }
    return notes_notes_read_close(stream, status);
}

int main(int argc, char **argv) {
    hydra_status status;
    hydra_channel *channel =
        hydra_channel_open(argc > 1 ? argv[1] : "localhost:7001", NULL, &status);
    bool succeeded = channel && add(channel, &status) && import(channel, &status) &&
                     search(channel, &status) && read_backwards(channel, &status);
    if (!succeeded) {
        fprintf(stderr, "%s: %s\n", hydra_code_name(status.code), status.message);
    }
    hydra_channel_destroy(channel);
    return succeeded ? 0 : 1;
}
