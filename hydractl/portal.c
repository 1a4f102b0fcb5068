/* hydractl portal. */

#include "cluster/program/memory.h"
#include "hydra/v1/portal.hydra.h"
#include "hydra/v1/sessions.hydra.h"
#include "hydractl/json_listing.h"
#include "hydractl/manager.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

#define LINK_FORMAT "%s/#login=%s"

static exit_status print_json(const Hydra__V1__PortalLocation *location,
                              const Hydra__V1__LoginLink *link) {
    json_t *listing = json_array();
    for (size_t i = 0; i < location->n_urls; i++) {
        char *url = format_text(LINK_FORMAT, location->urls[i], link->secret);
        listing = listing_append(
            listing, json_pack("{ss sI}", "url", url, "expiresMs", (json_int_t)link->expires_ms));
        free(url);
    }
    return listing_print(listing);
}

static exit_status print_links(const Hydra__V1__PortalLocation *location,
                               const Hydra__V1__LoginLink *link) {
    for (size_t i = 0; i < location->n_urls; i++) {
        char *url = format_text(LINK_FORMAT, location->urls[i], link->secret);
        if (i == 0) {
            print_text(stdout, url);
            putchar('\n');
            fflush(stdout);
        } else {
            report_note("or, from another machine: %s", url);
        }
        free(url);
    }
    return EXIT_OK;
}

static exit_status show_link(const invocation *invocation, hydra_channel *channel) {
    hydra_status status;
    Hydra__V1__LocatePortalRequest where = HYDRA__V1__LOCATE_PORTAL_REQUEST__INIT;
    Hydra__V1__CreateLoginLinkRequest request = HYDRA__V1__CREATE_LOGIN_LINK_REQUEST__INIT;
    Hydra__V1__PortalLocation *location =
        hydra_v1_portal_locate_portal(channel, &where, &prompt_call, &status);
    Hydra__V1__LoginLink *link =
        location ? hydra_v1_sessions_create_login_link(channel, &request, &prompt_call, &status)
                 : NULL;
    exit_status result =
        link ? (flag_given(invocation, "json") ? print_json : print_links)(location, link)
             : report_manager_failure(&status);
    hydra_message_free(link);
    hydra_message_free(location);
    return result;
}

const command portal_command = {
    .name = "portal",
    .summary = "Print a link that logs a browser in to the web portal",
    .usage = "[--json]",
    .description = "The link works once, within a few minutes. Whoever opens it acts as you.",
    .example = "hydractl portal\n"
               "xdg-open \"$(hydractl portal)\"",
    .flags = (const flag[]){JSON_FLAG, {0}},
    .run_with_manager = show_link,
};
