/* The Sessions service. A session is a credential that expires. */
#include "cluster/connect.h"
#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "hydra/v1/sessions.hydra.h"
#include "manager/access.h"
#include "manager/authentication.h"
#include "manager/people/cookie.h"
#include "manager/people/guesses.h"
#include "manager/people/links.h"
#include "manager/people/people.h"
#include "manager/people/views.h"
#include "manager/services/services.h"
#include "manager/tokens.h"

#define BROWSER_SESSION_MS (MS_PER_DAY / 2)
#define PROGRAM_SESSION_MS (7 * MS_PER_DAY)

/* Every call that ends here has a Session as its reply. */
static void reply_session(manager *manager, hydra_call *call, int64_t user_id, const char *token,
                          const char *csrf_token) {
    Hydra__V1__Session reply = HYDRA__V1__SESSION__INIT;
    reply.token = (char *)token;
    reply.csrf_token = (char *)csrf_token;
    user_record user;
    hydra_status status;
    if (store_get_user(manager->store, user_id, &user, &status) &&
        (reply.user = view_user(manager->store, &user, &status))) {
        hydra_stub_reply(call, &reply.base);
    } else {
        fail_call(call, &status);
    }
    hydra_message_free(reply.user);
}

/* ---- Login ---- */

typedef struct login {
    manager *manager;
    hydra_call *call;
    bool is_for_browser;
    int64_t user;
    int64_t link_maker;     /* the credential that made its link; or 0, and then */
    password_hash password; /* is the one that was right */
} login;

static void fail_login(login *login, const hydra_status *status) {
    fail_call(login->call, status);
    free(login);
}

static bool find_valid(const login *login, int64_t id, credential *credential) {
    return store_get_credential(login->manager->store, id, credential, NULL) &&
           credential_check_valid(credential, NULL);
}

/* A change that was written just before the session was could not end it. */
static bool is_still_right(const login *login, int64_t session) {
    credential credential;
    password_hash now;
    return find_valid(login, session, &credential) &&
           (login->link_maker
                ? find_valid(login, login->link_maker, &credential)
                : store_get_password(login->manager->store, login->user, &now, NULL) &&
                      password_hash_equal(&now, &login->password));
}

static void on_session_issued(const token *token, const credential *session,
                              const hydra_status *issued, void *context) {
    login *login = context;
    hydra_status status = *issued;
    char text[TOKEN_TEXT_SIZE] = "";
    char csrf_token[CSRF_TOKEN_SIZE] = "";
    if (!token || !(is_still_right(login, session->id) || refuse_login(&status)) ||
        !(login->is_for_browser || hy_token_format(token, text, &status))) {
        fail_login(login, &status);
        return;
    }
    if (login->is_for_browser) {
        cookie_set(login->call, token, session->expires_ms - session->created_ms, csrf_token);
    }
    log_info("%s logged in from %s", session->name, hydra_call_peer(login->call)->address);
    reply_session(login->manager, login->call, login->user, text, csrf_token);
    people_sweep_sessions(login->manager);
    free(login);
}

/* A link's session lasts no longer than the credential that made it, which else is NULL. */
static void begin_session(login *login, const credential *maker) {
    user_record user;
    hydra_status status;
    if (!store_get_user(login->manager->store, login->user, &user, &status)) {
        fail_login(login, &status);
        return;
    }
    token_purpose purpose = {
        .role = user.is_administrator ? HYDRA__V1__ROLE__ROLE_ADMINISTRATOR
                                      : HYDRA__V1__ROLE__ROLE_USER,
        .name = user.name,
        .expires_ms =
            wall_clock_ms() + (login->is_for_browser ? BROWSER_SESSION_MS : PROGRAM_SESSION_MS),
    };
    if (maker) {
        purpose.parent = maker->parent ? maker->parent : maker->id;
        if (maker->expires_ms != 0 && maker->expires_ms < purpose.expires_ms) {
            purpose.expires_ms = maker->expires_ms;
        }
    }
    tokens_issue(login->manager, purpose, (request_key){user.id, ""}, on_session_issued, login);
}

static void on_login_checked(int64_t user, const password_hash *hash, const hydra_status *status,
                             void *context) {
    login *login = context;
    if (!hash) {
        fail_login(login, status);
        return;
    }
    login->user = user;
    login->password = *hash;
    begin_session(login, NULL);
}

static void log_in(hydra_v1_sessions_login_call *call, const Hydra__V1__LoginRequest *request,
                   void *state) {
    manager *manager = state;
    login *login = allocate(1, sizeof *login);
    *login = (struct login){
        .manager = manager, .call = call->base, .is_for_browser = request->for_browser};
    credential maker;
    if (!request->link_secret[0]) {
        guess_check(manager, call->base, request->user, request->password, on_login_checked, login);
    } else if ((login->link_maker = link_redeem(manager, request->link_secret)) &&
               find_valid(login, login->link_maker, &maker)) {
        login->user = maker.user;
        begin_session(login, &maker);
    } else {
        /* It fails, and counts, as a wrong password does. */
        guess_check(manager, call->base, "", "", on_login_checked, login);
    }
}

/* ---- A session's own calls ---- */

static bool is_from_browser(const hydra_call *call) {
    return !hydra_metadata_get(hydra_call_metadata(call), AUTHORIZATION_KEY, NULL);
}

static void get_session(hydra_v1_sessions_get_session_call *call,
                        const Hydra__V1__GetSessionRequest *request, void *state) {
    (void)request;
    const char *csrf_token = hydra_metadata_get(hydra_call_metadata(call->base), CSRF_KEY, NULL);
    reply_session(state, call->base, access_user(call->base), "",
                  is_from_browser(call->base) ? csrf_token : "");
}

/* A call that ends sessions, and whose reply is empty. */
typedef struct ending {
    manager *manager;
    hydra_call *call;
    const ProtobufCMessage *reply;
    const char *new_password;
    user_record user;
} ending;

static void finish_ending(const hydra_status *status, int64_t id, void *context) {
    (void)id;
    ending *ending = context;
    if (status->code == HYDRA_OK) {
        hydra_stub_reply(ending->call, ending->reply);
        people_sweep_sessions(ending->manager);
    } else {
        fail_call(ending->call, status);
    }
    free(ending);
}

static void log_out(hydra_v1_sessions_logout_call *call, const Hydra__V1__LogoutRequest *request,
                    void *state) {
    (void)request;
    static const Hydra__V1__LogoutResponse reply = HYDRA__V1__LOGOUT_RESPONSE__INIT;
    manager *manager = state;
    if (is_from_browser(call->base)) {
        cookie_clear(call->base, manager->authority.cluster_id);
    }
    ending *ending = allocate(1, sizeof *ending);
    *ending = (struct ending){.manager = manager, .call = call->base, .reply = &reply.base};
    store_end_session(manager->store, access_caller(call->base), finish_ending, ending);
}

static void create_login_link(hydra_v1_sessions_create_login_link_call *call,
                              const Hydra__V1__CreateLoginLinkRequest *request, void *state) {
    (void)request;
    char secret[LINK_SECRET_SIZE];
    Hydra__V1__LoginLink reply = HYDRA__V1__LOGIN_LINK__INIT;
    reply.secret = secret;
    hydra_status status;
    if (link_create(state, call->base, secret, &reply.expires_ms, &status)) {
        hydra_v1_sessions_create_login_link_reply(call, &reply);
    } else {
        fail_call(call->base, &status);
    }
}

/* ---- ChangePassword ---- */

static void on_new_password_hashed(const password_hash *hash, const hydra_status *status,
                                   void *context) {
    ending *ending = context;
    if (!hash) {
        finish_ending(status, 0, ending);
        return;
    }
    Hydra__V1__SaveUserRequest change = HYDRA__V1__SAVE_USER_REQUEST__INIT;
    change.name = ending->user.name;
    hydra__v1__save_user_request__set_password(&change, "");
    store_save_user(ending->manager->store, &change, hash, access_caller(ending->call),
                    finish_ending, ending);
}

static void hash_new_password(ending *ending) {
    hasher_submit(ending->manager->people->hasher, ending->new_password, NULL,
                  on_new_password_hashed, ending);
}

static void on_old_password_checked(int64_t user, const password_hash *hash,
                                    const hydra_status *status, void *context) {
    (void)user;
    static const hydra_status wrong = {
        HYDRA_PERMISSION_DENIED,
        "the old password is wrong: try again, or ask an administrator to set a new one"};
    if (hash) {
        hash_new_password(context);
    } else {
        finish_ending(status->code == HYDRA_UNAUTHENTICATED ? &wrong : status, 0, context);
    }
}

static void change_password(hydra_v1_sessions_change_password_call *call,
                            const Hydra__V1__ChangePasswordRequest *request, void *state) {
    static const Hydra__V1__ChangePasswordResponse reply =
        HYDRA__V1__CHANGE_PASSWORD_RESPONSE__INIT;
    manager *manager = state;
    ending *ending = allocate(1, sizeof *ending);
    *ending = (struct ending){.manager = manager,
                              .call = call->base,
                              .reply = &reply.base,
                              .new_password = request->new_password};
    hydra_status status;
    if (!password_check_new(request->new_password, &status) ||
        !store_get_user(manager->store, access_user(call->base), &ending->user, &status)) {
        finish_ending(&status, 0, ending);
    } else if (ending->user.has_password) {
        guess_check(manager, call->base, ending->user.name, request->old_password,
                    on_old_password_checked, ending);
    } else {
        hash_new_password(ending);
    }
}

void sessions_serve(manager *manager) {
    static const hydra_v1_sessions_handlers handlers = {
        .login = log_in,
        .get_session = get_session,
        .logout = log_out,
        .create_login_link = create_login_link,
        .change_password = change_password,
    };
    hydra_v1_sessions_serve(manager->server, &handlers, manager);
}
