/* Serving the files in web/, which are built into the manager. */
#include <string.h>

#include "cluster/program/memory.h"
#include "manager/portal/portal.h"

static const struct {
    const char *path;
    size_t size_bytes;
    const unsigned char *data;
} files[] = {
#include "manager/portal/files.inc"
};

static const struct {
    const char *extension;
    const char *name;
} content_types[] = {
    {".html", "text/html; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".svg", "image/svg+xml"},
};

/* With no trusted types, the browser itself refuses to parse any script's string as markup. */
static const char security_policy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

/* There is no Strict-Transport-Security, which would bind every other port of the machine too. */
// clang-format off
static const char *const headers[] = {
    "Content-Security-Policy", security_policy,
    "X-Frame-Options", "DENY",
    "Referrer-Policy", "no-referrer",
    "Cross-Origin-Opener-Policy", "same-origin",
    "Cross-Origin-Resource-Policy", "same-origin",
    "Cache-Control", "no-cache",
    NULL,
};
// clang-format on

static const char *content_type_of(const char *path) {
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < COUNT_OF(content_types); i++) {
        if (!strcmp(extension, content_types[i].extension)) {
            return content_types[i].name;
        }
    }
    return "application/octet-stream";
}

bool portal_get_page(const char *path, hydra_page *page, void *context) {
    (void)context;
    path = strcmp(path, "/") ? path : "/index.html";
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (!strcmp(path, files[i].path)) {
            page->content_type = content_type_of(path);
            page->data = files[i].data;
            page->size_bytes = files[i].size_bytes;
            page->headers = headers;
            return true;
        }
    }
    return false;
}
