/* The states of a server's services, and the calls that check or watch them. */
#include "rpc/health/health.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "grpc/health/v1/health.hydra.h"
#include "rpc/base/list.h"
#include "rpc/core/services.h"

#define STATE(name) GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__##name

typedef Grpc__Health__V1__HealthCheckRequest health_request;
typedef Grpc__Health__V1__HealthCheckResponse health_response;
typedef Grpc__Health__V1__HealthCheckResponse__ServingStatus health_state;

struct health {
    pthread_mutex_t lock;
    list settings;
    list watches; /* whoever takes one out finishes its call */
    bool has_stopped;
};

typedef struct setting {
    list link;
    bool is_serving;
    char service[];
} setting;

typedef struct watch {
    list link;
    health *health;
    grpc_health_v1_health_watch_call *call;
    const char *service; /* in the request */
    health_state told;
} watch;

health *hy_health_create(void) {
    health *health = calloc(1, sizeof *health);
    if (health) {
        pthread_mutex_init(&health->lock, NULL);
        hy_list_init(&health->settings);
        hy_list_init(&health->watches);
    }
    return health;
}

void hy_health_destroy(health *health) {
    for (list *link; (link = hy_list_pop(&health->settings));) {
        free(CONTAINER_OF(link, setting, link));
    }
    pthread_mutex_destroy(&health->lock);
    free(health);
}

/* ---- With the lock held ---- */

static setting *find_setting(health *health, const char *service) {
    for (list *link = health->settings.next; link != &health->settings; link = link->next) {
        setting *each = CONTAINER_OF(link, setting, link);
        if (strcmp(each->service, service) == 0) {
            return each;
        }
    }
    return NULL;
}

static setting *add_setting(health *health, const char *service) {
    size_t size = strlen(service) + 1;
    setting *added = calloc(1, sizeof *added + size);
    if (added) {
        memcpy(added->service, service, size);
        hy_list_append(&health->settings, &added->link);
    }
    return added;
}

static bool is_served(const hydra_call *call, const char *service) {
    const hydra_service *each;
    for (size_t i = 0; (each = hy_call_service_at(call, i)); i++) {
        if (strcmp(each->name, service) == 0) {
            return true;
        }
    }
    return service[0] == '\0';
}

static health_state state_of(health *health, const hydra_call *call, const char *service) {
    const setting *setting = find_setting(health, service);
    if (!setting && !is_served(call, service)) {
        return STATE(SERVICE_UNKNOWN);
    }
    bool is_serving = !health->has_stopped && (!setting || setting->is_serving);
    return is_serving ? STATE(SERVING) : STATE(NOT_SERVING);
}

/* A reader that is behind misses changes, and gets the latest state when it has room. */
static void tell(watch *watch) {
    health_response response = GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__INIT;
    response.status = state_of(watch->health, watch->call->base, watch->service);
    if (response.status != watch->told &&
        grpc_health_v1_health_watch_send(watch->call, &response) == HYDRA_SENT) {
        watch->told = response.status;
    }
}

static void tell_and_end(watch *watch) {
    tell(watch);
    hydra_call_fail(watch->call->base, HYDRA_UNAVAILABLE, "the server is shutting down");
}

/* ---- Changes ---- */

bool hy_health_set(health *health, const char *service, bool is_serving) {
    pthread_mutex_lock(&health->lock);
    setting *setting = find_setting(health, service);
    if (setting || (setting = add_setting(health, service))) {
        setting->is_serving = is_serving;
        for (list *link = health->watches.next; link != &health->watches; link = link->next) {
            tell(CONTAINER_OF(link, watch, link));
        }
    }
    pthread_mutex_unlock(&health->lock);
    return setting != NULL;
}

void hy_health_stop(health *health) {
    pthread_mutex_lock(&health->lock);
    health->has_stopped = true;
    for (list *link; (link = hy_list_pop(&health->watches));) {
        tell_and_end(CONTAINER_OF(link, watch, link));
    }
    pthread_mutex_unlock(&health->lock);
}

/* ---- Calls ---- */

static void check(grpc_health_v1_health_check_call *call, const health_request *request,
                  void *state) {
    health *health = state;
    health_response response = GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__INIT;
    pthread_mutex_lock(&health->lock);
    response.status = state_of(health, call->base, request->service);
    pthread_mutex_unlock(&health->lock);
    if (response.status == STATE(SERVICE_UNKNOWN)) {
        hydra_call_fail(call->base, HYDRA_NOT_FOUND, "there is no service %s here",
                        request->service);
    } else {
        grpc_health_v1_health_check_reply(call, &response);
    }
}

static void on_writable(grpc_health_v1_health_watch_call *call, void *context) {
    (void)call;
    watch *watch = context;
    pthread_mutex_lock(&watch->health->lock);
    if (hy_list_is_linked(&watch->link)) {
        tell(watch);
    }
    pthread_mutex_unlock(&watch->health->lock);
}

static void on_cancelled(grpc_health_v1_health_watch_call *call, const hydra_status *reason,
                         void *context) {
    watch *watch = context;
    pthread_mutex_lock(&watch->health->lock);
    bool is_open = hy_list_is_linked(&watch->link);
    hy_list_remove(&watch->link);
    pthread_mutex_unlock(&watch->health->lock);
    if (is_open) {
        hydra_call_fail(call->base, reason->code, "%s", reason->message);
    }
}

static void on_done(grpc_health_v1_health_watch_call *call, void *watch) {
    (void)call;
    free(watch);
}

static void start_watch(grpc_health_v1_health_watch_call *call, const health_request *request,
                        void *state) {
    static const grpc_health_v1_health_watch_events events = {
        .writable = on_writable,
        .cancelled = on_cancelled,
        .done = on_done,
    };
    health *health = state;
    watch *watch = malloc(sizeof *watch);
    if (!watch) {
        hydra_call_fail(call->base, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
        return;
    }
    *watch = (struct watch){
        .health = health, .call = call, .service = request->service, .told = STATE(UNKNOWN)};
    hy_list_init(&watch->link);
    grpc_health_v1_health_watch_listen(call, &events, watch);
    pthread_mutex_lock(&health->lock);
    if (health->has_stopped) {
        tell_and_end(watch);
    } else {
        hy_list_append(&health->watches, &watch->link);
        tell(watch);
    }
    pthread_mutex_unlock(&health->lock);
}

bool hy_health_serve(health *health, hydra_server *server, hydra_status *status) {
    static const grpc_health_v1_health_handlers handlers = {.check = check, .watch = start_watch};
    hydra_code code = grpc_health_v1_health_serve(server, &handlers, health);
    return code == HYDRA_OK || hydra_status_set(status, code, "cannot add the health service: %s",
                                                hydra_code_name(code));
}
