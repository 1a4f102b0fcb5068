/* Lending the client's own machine to one job. */
#include "cluster/fallback.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/connect.h"
#include "cluster/files.h"
#include "hydra/v1/placement.hydra.h"

#define INVITATION_TIMEOUT_MS 30000

/* The manager is to be found wherever the client found it. */
static bool redirect(const char *invitation, const hydra_cluster_options *options,
                     char text[TOKEN_TEXT_SIZE], hydra_status *status) {
    token own;
    token invited;
    bool ok =
        hy_current_token(options, &own, status) && hy_token_parse(&invited, invitation, status);
    if (ok) {
        memcpy(invited.addresses, own.addresses, sizeof own.addresses);
        invited.advertised = own.advertised;
        ok = hy_token_format(&invited, text, status);
    }
    explicit_bzero(&own, sizeof own);
    return ok;
}

static int spawn(const char *const *arguments, int input, pid_t *child) {
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawn_file_actions_init(&actions);
    bool is_ready =
        !posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK) &&
        !posix_spawnattr_setsigmask(&attributes, &none) &&
        !posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO) &&
        !posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0) &&
        !posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    path program = hy_program_path(arguments[0]);
    int error = is_ready ? posix_spawnp(child, program.text, &actions, &attributes,
                                        (char **)arguments, environ)
                         : ENOMEM;
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error;
}

/* The token goes down the lifeline, where no other process can see it. */
static bool start(fallback_node *node, const char *name, const char *address, const char *token,
                  hydra_status *status) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        return hy_file_error(status, "make", "a socket");
    }
    const char *arguments[] = {
        "hydra-node", "--temporary", "--name", name, address ? "--manager" : NULL, address, NULL};
    int error = send(ends[0], token, strlen(token), MSG_NOSIGNAL) < 0
                    ? errno
                    : spawn(arguments, ends[1], &node->process);
    close(ends[1]);
    node->lifeline = ends[0];
    if (error == 0) {
        return true;
    }
    close(ends[0]);
    *node = (fallback_node){0};
    return hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                            "cannot run hydra-node, which a local fallback needs: %s",
                            strerror(error));
}

bool hy_fallback_start(fallback_node *node, hydra_channel *channel,
                       const hydra_cluster_options *options, int64_t job, hydra_status *status) {
    hydra_cluster_options chosen = options ? *options : (hydra_cluster_options){0};
    Hydra__V1__InviteFallbackRequest request = HYDRA__V1__INVITE_FALLBACK_REQUEST__INIT;
    request.job_id = job;
    Hydra__V1__Invitation *invitation = hydra_v1_placement_invite_fallback(
        channel, &request, &(hydra_call_options){.timeout_ms = INVITATION_TIMEOUT_MS}, status);
    char token[TOKEN_TEXT_SIZE];
    bool ok = invitation && redirect(invitation->token, &chosen, token, status) &&
              start(node, invitation->node, hy_current_address(chosen.manager), token, status);
    hydra_message_free(invitation);
    return ok;
}

void hy_fallback_stop(fallback_node *node) {
    if (node->process > 0) {
        shutdown(node->lifeline, SHUT_WR);
        close(node->lifeline);
        while (waitpid(node->process, NULL, 0) < 0 && errno == EINTR) {
        }
        *node = (fallback_node){0};
    }
}
