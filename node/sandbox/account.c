/* Root without capabilities still owns the system's files, so its tasks borrow another account. */
#include "node/sandbox/account.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sys/fsuid.h>
#include <unistd.h>

#include "cluster/archive/tree.h"
#include "cluster/program/memory.h"

#define NOBODY 65534

static void join_group(account *account, gid_t group) {
    for (size_t i = 0; i < account->group_count; i++) {
        if (account->groups[i] == group) {
            return;
        }
    }
    if (group != 0 && account->group_count < INIT_MAX_GROUPS) {
        account->groups[account->group_count++] = group;
    }
}

account account_choose(const Hydra__Node__Confinement *confinement) {
    account chosen = {.is_borrowed = geteuid() == 0, .user = NOBODY, .group = NOBODY};
    for (size_t i = 0; i < confinement->n_device_files; i++) {
        struct stat facts;
        if (stat(confinement->device_files[i], &facts) == 0) {
            join_group(&chosen, facts.st_gid);
        }
    }
    return chosen;
}

static tree_step give_entry(const tree_entry *entry, void *context, hydra_status *status) {
    const account *account = context;
    bool ok = fchownat(entry->parent, entry->leaf, account->user, account->group,
                       AT_SYMLINK_NOFOLLOW) == 0 ||
              hy_file_error(status, "give the account \"nobody\"", entry->shown);
    return ok ? TREE_ENTER : TREE_FAIL;
}

bool account_give_tree(const account *account, const char *root, hydra_status *status) {
    tree_visitor visitor = {.visit = give_entry, .context = (void *)account};
    return !account->is_borrowed || hy_tree_walk(AT_FDCWD, root, &visitor, status);
}

void account_give_file(const account *account, const char *name) {
    if (account->is_borrowed) {
        give_entry(&(tree_entry){.parent = AT_FDCWD, .leaf = name, .shown = name}, (void *)account,
                   NULL);
    }
}

/* So that /dev/stdout can be opened. */
bool account_give_pipe(const account *account, int pipe) {
    struct stat facts;
    return !account->is_borrowed || fstat(pipe, &facts) != 0 || !S_ISFIFO(facts.st_mode) ||
           fchown(pipe, account->user, account->group) == 0;
}

static bool use_files_as(const account *account) {
    if (setgroups(account->group_count, account->groups) != 0) {
        return false;
    }
    setfsgid(account->group);
    setfsuid(account->user);
    errno = EPERM;
    return (gid_t)setfsgid(account->group) == account->group &&
           (uid_t)setfsuid(account->user) == account->user;
}

bool account_act(const account *account, bool (*action)(void *context, hydra_status *status),
                 void *context, hydra_status *status) {
    if (!account->is_borrowed) {
        return action(context, status);
    }
    int count = getgroups(0, NULL);
    gid_t *groups = allocate((size_t)count + 1, sizeof *groups);
    count = getgroups(count, groups);
    bool ok = use_files_as(account) ? action(context, status)
                                    : hy_file_error(status, "act as", "the account \"nobody\"");
    setfsuid(geteuid());
    setfsgid(getegid());
    setgroups((size_t)count, groups);
    free(groups);
    return ok;
}
