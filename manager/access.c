/* The one table of who may call what, and the label by which a call's handler knows who did. */
#include "manager/access.h"

#include <string.h>

#include "cluster/program/memory.h"
#include "manager/authentication.h"
#include "manager/people/audit.h"
#include "manager/store/people.h"

/* A connection's label has its credential's id in these low bits, and its user's id above them. */
#define CREDENTIAL_BITS 40

enum rule {
    /* Who may call. */
    JOINING_NODE = 1, /* holds a node token */
    NODE = 2,         /* holds its own certificate */
    USER = 4,
    ADMINISTRATOR = 8,
    PEOPLE = USER | ADMINISTRATOR,
    ANYONE = 16, /* and no credential is looked at */

    /* What is only for administrators goes to the audit log, and nothing else, but for these. */
    ONLY_READS = 32,
    AUDITED = 64,
    AUDITED_FOR_OTHERS = 128, /* when an administrator does it to another's job */
};

static const struct {
    const char *method;
    unsigned rule;
} access_table[] = {
    {"hydra.v1.Management/Join", JOINING_NODE},
    {"hydra.v1.Management/RenewCertificate", NODE},
    {"hydra.v1.Management/Attach", NODE},
    {"hydra.v1.Management/Leave", NODE},
    {"hydra.v1.Management/IssueToken", ADMINISTRATOR},
    {"hydra.v1.Management/ListCredentials", ADMINISTRATOR | ONLY_READS},
    {"hydra.v1.Management/RevokeCredential", ADMINISTRATOR},
    {"hydra.v1.Management/GetAuthority", PEOPLE},
    {"hydra.v1.Management/SetDrained", ADMINISTRATOR},
    {"hydra.v1.Management/RemoveNodes", ADMINISTRATOR},
    {"hydra.v1.Management/Exec", ADMINISTRATOR},
    {"hydra.v1.Management/ExecWithInput", ADMINISTRATOR},
    {"hydra.v1.Management/ListDetached", ADMINISTRATOR | ONLY_READS},
    {"hydra.v1.Management/TendDetached", ADMINISTRATOR},

    {"hydra.v1.Sessions/Login", ANYONE},
    {"hydra.v1.Sessions/GetSession", PEOPLE},
    {"hydra.v1.Sessions/Logout", PEOPLE},
    {"hydra.v1.Sessions/CreateLoginLink", PEOPLE | AUDITED},
    {"hydra.v1.Sessions/ChangePassword", PEOPLE | AUDITED},

    {"hydra.v1.People/SaveUser", ADMINISTRATOR},
    {"hydra.v1.People/ListUsers", PEOPLE},
    {"hydra.v1.People/SaveGroup", ADMINISTRATOR},
    {"hydra.v1.People/RemoveGroup", ADMINISTRATOR},
    {"hydra.v1.People/ListGroups", PEOPLE},
    {"hydra.v1.People/SaveProject", PEOPLE | AUDITED},
    {"hydra.v1.People/ListProjects", PEOPLE},
    {"hydra.v1.People/ListAudit", ADMINISTRATOR | ONLY_READS},

    {"hydra.v1.Computation/SubmitJob", PEOPLE},
    {"hydra.v1.Computation/AddTasks", PEOPLE | AUDITED_FOR_OTHERS},
    {"hydra.v1.Computation/GetJob", PEOPLE},
    {"hydra.v1.Computation/ListJobs", PEOPLE},
    {"hydra.v1.Computation/CancelJob", PEOPLE | AUDITED_FOR_OTHERS},
    {"hydra.v1.Computation/RetryJob", PEOPLE | AUDITED_FOR_OTHERS},
    {"hydra.v1.Computation/ForgetJob", PEOPLE | AUDITED_FOR_OTHERS},
    {"hydra.v1.Computation/WaitJob", PEOPLE},
    {"hydra.v1.Computation/WatchJob", PEOPLE},
    {"hydra.v1.Computation/WatchRanks", PEOPLE},
    {"hydra.v1.Computation/ListResults", PEOPLE},
    {"hydra.v1.Computation/ReadResult", PEOPLE},
    {"hydra.v1.Computation/GetSettings", PEOPLE},
    {"hydra.v1.Computation/ChangeSettings", ADMINISTRATOR},

    {"hydra.v1.Placement/GetRules", PEOPLE},
    {"hydra.v1.Placement/ChangeRules", ADMINISTRATOR},
    {"hydra.v1.Placement/RankNodes", PEOPLE},
    {"hydra.v1.Placement/ExplainJob", PEOPLE},
    {"hydra.v1.Placement/InviteFallback", PEOPLE | AUDITED_FOR_OTHERS},

    {"hydra.v1.Reservations/Reserve", PEOPLE | AUDITED},
    {"hydra.v1.Reservations/CancelReservation", PEOPLE | AUDITED},
    {"hydra.v1.Reservations/ListReservations", PEOPLE},
    {"hydra.v1.Reservations/ChangeReservationLimits", ADMINISTRATOR},

    {"hydra.v1.Pools/AddPool", ADMINISTRATOR},
    {"hydra.v1.Pools/TryPool", ADMINISTRATOR},
    {"hydra.v1.Pools/ChangePool", ADMINISTRATOR},
    {"hydra.v1.Pools/RemovePool", ADMINISTRATOR},
    {"hydra.v1.Pools/ListPools", PEOPLE},
    {"hydra.v1.Pools/ListAllocations", PEOPLE},

    {"hydra.v1.Accounting/SaveCost", ADMINISTRATOR},
    {"hydra.v1.Accounting/RemoveCost", ADMINISTRATOR},
    {"hydra.v1.Accounting/ListCosts", PEOPLE},
    {"hydra.v1.Accounting/SetTerms", PEOPLE | AUDITED},
    {"hydra.v1.Accounting/Deposit", ADMINISTRATOR},
    {"hydra.v1.Accounting/ListAccounts", PEOPLE},
    {"hydra.v1.Accounting/ListLedger", PEOPLE},
    {"hydra.v1.Accounting/GetUsage", PEOPLE},
    {"hydra.v1.Accounting/Export", PEOPLE},
    {"hydra.v1.Accounting/GetSiteRules", ADMINISTRATOR | ONLY_READS},
    {"hydra.v1.Accounting/ChangeSiteRules", ADMINISTRATOR},

    {"hydra.v1.Storage/FindArchives", PEOPLE},
    {"hydra.v1.Storage/PutArchives", PEOPLE},
    {"hydra.v1.Storage/GetArchive", NODE},
    {"hydra.v1.Storage/JoinMulticast", NODE},
    {"hydra.v1.Copying/Copy", ADMINISTRATOR},
    {"hydra.v1.Backups/GetBackup", ADMINISTRATOR},

    {"hydra.v1.Images/AddImage", PEOPLE | AUDITED},
    {"hydra.v1.Images/ListImages", PEOPLE},
    {"hydra.v1.Images/RemoveImage", PEOPLE | AUDITED},
    {"hydra.v1.Gangs/Fence", NODE},

    {"hydra.v1.Debugging/GetRanks", PEOPLE},
    {"hydra.v1.Debugging/Control", PEOPLE | AUDITED_FOR_OTHERS},
    {"hydra.v1.Debugging/SetBreakpoint", PEOPLE | AUDITED_FOR_OTHERS},
    {"hydra.v1.Debugging/ClearBreakpoint", PEOPLE | AUDITED_FOR_OTHERS},
    {"hydra.v1.Debugging/GetStacks", PEOPLE},
    {"hydra.v1.Debugging/GetLocals", PEOPLE},
    {"hydra.v1.Debugging/GetRegisters", PEOPLE},
    {"hydra.v1.Debugging/Evaluate", PEOPLE | AUDITED_FOR_OTHERS},
    {"hydra.v1.Debugging/ListSources", PEOPLE},
    {"hydra.v1.Debugging/ReadSource", PEOPLE},
    {"hydra.v1.Debugging/GetMessages", PEOPLE},

    {"hydra.v1.Guests/ListGuests", PEOPLE},
    {"hydra.v1.Guests/CreateVirtualCluster", PEOPLE},
    {"hydra.v1.Guests/ListVirtualClusters", PEOPLE},
    {"hydra.v1.Guests/RemoveVirtualCluster", PEOPLE | AUDITED},

    {"hydra.v1.Skeletons/LeadRun", PEOPLE | AUDITED_FOR_OTHERS},
    {"hydra.v1.Items/ExchangeItems", NODE},

    {"hydra.v1.Portal/LocatePortal", PEOPLE},
    {"hydra.v1.Portal/PutPiece", PEOPLE},
    {"hydra.v1.Portal/PackFiles", PEOPLE},
    {"hydra.v1.Portal/ListMethods", PEOPLE},
    {"hydra.v1.Portal/DescribeSymbol", PEOPLE},

    {"hydra.v1.Monitoring/GetStatus", PEOPLE},
    {"hydra.v1.Monitoring/ListNodes", PEOPLE},
    {"hydra.v1.Monitoring/GetHistory", PEOPLE},
    {"hydra.v1.Monitoring/SendReport", NODE},
    {HYDRA_METRICS_METHOD, PEOPLE},

    {"grpc.health.v1.Health/Check", PEOPLE},
    {"grpc.health.v1.Health/Watch", PEOPLE},
    {"grpc.reflection.v1.ServerReflection/ServerReflectionInfo", PEOPLE},
    {"grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", PEOPLE},
};

static unsigned classify(const credential *caller, const char **description) {
    switch (caller->role) {
    case HYDRA__V1__ROLE__ROLE_NODE:
        if (caller->kind == HYDRA__V1__CREDENTIAL__KIND__CERTIFICATE) {
            *description = "a node";
            return NODE;
        }
        *description = "a node's token, which only lets a node join,";
        return JOINING_NODE;
    case HYDRA__V1__ROLE__ROLE_USER:
        *description = "a user";
        return USER;
    case HYDRA__V1__ROLE__ROLE_ADMINISTRATOR:
        *description = "an administrator";
        return ADMINISTRATOR;
    default:
        *description = "an unknown role";
        return 0;
    }
}

/* 0 for a method that is not in the table. */
static unsigned find_rule(const char *method) {
    for (size_t i = 0; i < COUNT_OF(access_table); i++) {
        if (!strcmp(access_table[i].method, method)) {
            return access_table[i].rule;
        }
    }
    return 0;
}

static bool is_for_administrators(unsigned rule) {
    return (rule & PEOPLE) == ADMINISTRATOR;
}

static bool rule_allows(unsigned rule, const char *method, const credential *caller,
                        hydra_status *refusal) {
    if (rule == 0) {
        return hydra_status_set(refusal, HYDRA_PERMISSION_DENIED,
                                "this manager lets nobody call %.200s: is it misspelled, or from a "
                                "newer Hydra?",
                                method);
    }
    const char *description;
    return (rule & (classify(caller, &description) | ANYONE)) ||
           hydra_status_set(refusal, HYDRA_PERMISSION_DENIED, "%s may not call %s%s", description,
                            method,
                            is_for_administrators(rule) ? ": that needs an administrator" : "");
}

bool access_allows(const char *method, const credential *caller, hydra_status *refusal) {
    return rule_allows(find_rule(method), method, caller, refusal);
}

uint64_t access_label(const credential *credential) {
    return (uint64_t)credential->user << CREDENTIAL_BITS | (uint64_t)credential->id;
}

/* A person's attempt is recorded even if it is then refused. */
static bool begin_audit(manager *manager, const hydra_call *call, unsigned rule,
                        const credential *caller, hydra_status *refusal) {
    if (caller->user == 0 || (rule & ONLY_READS)) {
        return true;
    }
    if (is_for_administrators(rule) || (rule & AUDITED)) {
        return audit_follow(manager, call, caller, refusal);
    }
    if ((rule & AUDITED_FOR_OTHERS) && caller->role == HYDRA__V1__ROLE__ROLE_ADMINISTRATOR) {
        audit_follow_quietly(manager, call, caller);
    }
    return true;
}

/* Each HTTP request comes as a connection of its own, so a browser's may carry several sessions. */
bool access_admit(hydra_call *call, hydra_status *refusal, void *manager) {
    const char *method = hydra_call_method(call);
    unsigned rule = find_rule(method);
    if (rule & ANYONE) {
        return true;
    }
    credential caller = {0};
    if (!authenticate(manager, call, &caller, refusal)) {
        return false;
    }
    if (!hydra_call_set_label(call, access_label(&caller))) {
        return hydra_status_set(refusal, HYDRA_PERMISSION_DENIED,
                                "this connection has shown another credential: open one for each");
    }
    return begin_audit(manager, call, rule, &caller, refusal) &&
           rule_allows(rule, method, &caller, refusal);
}

int64_t access_caller(const hydra_call *call) {
    return (int64_t)(hydra_call_label(call) & ((UINT64_C(1) << CREDENTIAL_BITS) - 1));
}

int64_t access_user(const hydra_call *call) {
    return (int64_t)(hydra_call_label(call) >> CREDENTIAL_BITS);
}

bool access_is_administrator(manager *manager, const hydra_call *call) {
    user_record user;
    return access_user(call) == LOCAL_ADMINISTRATOR_ID ||
           (store_get_user(manager->store, access_user(call), &user, NULL) &&
            user.is_administrator);
}

bool access_may_act_for(manager *manager, const hydra_call *call, int64_t owner) {
    if (access_user(call) == owner) {
        return true;
    }
    audit_note_privilege(manager, call);
    return access_is_administrator(manager, call);
}

bool access_may_see(manager *manager, const hydra_call *call, int64_t owner, int64_t project) {
    return access_may_act_for(manager, call, owner) ||
           store_owns_project(manager->store, access_user(call), project);
}
