/* JSON listings, through Jansson. */
#include "hydractl/json_listing.h"

#include <stdlib.h>
#include <string.h>

#include "hydractl/report.h"

json_t *listing_string(const char *text) {
    json_t *string = json_string(text);
    char *ascii = string ? NULL : strdup(text);
    if (ascii) {
        for (char *next = ascii; *next; next++) {
            *next = (char)((unsigned char)*next < 0x80 ? *next : '?');
        }
        string = json_string(ascii);
        free(ascii);
    }
    return string;
}

json_t *listing_append(json_t *array, json_t *item) {
    if (json_array_append_new(array, item) != 0) {
        json_decref(array);
        return NULL;
    }
    return array;
}

exit_status listing_print(json_t *listing) {
    char *text = listing ? json_dumps(listing, JSON_INDENT(2) | JSON_ENSURE_ASCII) : NULL;
    json_decref(listing);
    if (!text) {
        return report_failure("out of memory");
    }
    puts(text);
    free(text);
    return EXIT_OK;
}
