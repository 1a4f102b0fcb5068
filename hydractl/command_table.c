/* The list of commands. Each is defined beside the code that runs it. */
#include "hydractl/command.h"

extern const command up_command;
extern const command down_command;
extern const command service_install_command;
extern const command service_remove_command;
extern const command service_show_command;
extern const command status_command;
extern const command portal_command;
extern const command nodes_command;
extern const command node_info_command;
extern const command node_history_command;
extern const command top_command;
extern const command drain_command;
extern const command resume_command;
extern const command remove_command;
extern const command exec_command;
extern const command cp_command;
extern const command shell_command;
extern const command detached_list_command;
extern const command detached_output_command;
extern const command detached_end_command;
extern const command map_command;
extern const command submit_command;
extern const command job_list_command;
extern const command job_info_command;
extern const command job_why_command;
extern const command job_wait_command;
extern const command job_cat_command;
extern const command job_fetch_command;
extern const command job_stacks_command;
extern const command job_messages_command;
extern const command debug_command;
extern const command job_cancel_command;
extern const command job_retry_command;
extern const command job_forget_command;
extern const command sandbox_command;
extern const command settings_command;
extern const command policy_show_command;
extern const command policy_set_command;
extern const command class_add_command;
extern const command class_list_command;
extern const command class_remove_command;
extern const command subgroups_command;
extern const command pool_add_command;
extern const command pool_list_command;
extern const command pool_info_command;
extern const command pool_allocations_command;
extern const command pool_set_command;
extern const command pool_pause_command;
extern const command pool_resume_command;
extern const command pool_remove_command;
extern const command reserve_command;
extern const command reservation_list_command;
extern const command reservation_cancel_command;
extern const command reservation_limits_command;
extern const command guests_command;
extern const command vcluster_create_command;
extern const command vcluster_list_command;
extern const command vcluster_remove_command;
extern const command account_list_command;
extern const command account_set_command;
extern const command account_deposit_command;
extern const command account_withdraw_command;
extern const command account_ledger_command;
extern const command cost_list_command;
extern const command cost_set_command;
extern const command cost_remove_command;
extern const command usage_command;
extern const command export_command;
extern const command site_command;
extern const command doctor_command;
extern const command backup_command;
extern const command unit_new_command;
extern const command image_add_command;
extern const command image_list_command;
extern const command image_remove_command;
extern const command token_command;
extern const command token_list_command;
extern const command token_revoke_command;
extern const command login_command;
extern const command logout_command;
extern const command passwd_command;
extern const command user_add_command;
extern const command user_set_command;
extern const command user_list_command;
extern const command group_add_command;
extern const command group_set_command;
extern const command group_remove_command;
extern const command group_list_command;
extern const command project_add_command;
extern const command project_set_command;
extern const command project_list_command;
extern const command audit_command;
extern const command authority_command;
extern const command discover_command;
extern const command list_command;
extern const command describe_command;
extern const command call_command;
extern const command bench_command;
extern const command completion_command;

// clang-format off
const command *const command_table[] = {
    &up_command,
    &down_command,
    &service_install_command,
    &service_remove_command,
    &service_show_command,
    &status_command,
    &doctor_command,
    &backup_command,
    &portal_command,
    &nodes_command,
    &node_info_command,
    &node_history_command,
    &top_command,
    &drain_command,
    &resume_command,
    &remove_command,
    &exec_command,
    &cp_command,
    &shell_command,
    &detached_list_command,
    &detached_output_command,
    &detached_end_command,
    &map_command,
    &submit_command,
    &job_list_command,
    &job_info_command,
    &job_why_command,
    &job_wait_command,
    &job_cat_command,
    &job_fetch_command,
    &job_stacks_command,
    &job_messages_command,
    &job_cancel_command,
    &job_retry_command,
    &job_forget_command,
    &debug_command,
    &settings_command,
    &sandbox_command,
    &policy_show_command,
    &policy_set_command,
    &class_add_command,
    &class_list_command,
    &class_remove_command,
    &subgroups_command,
    &pool_add_command,
    &pool_list_command,
    &pool_info_command,
    &pool_allocations_command,
    &pool_set_command,
    &pool_pause_command,
    &pool_resume_command,
    &pool_remove_command,
    &reserve_command,
    &reservation_list_command,
    &reservation_cancel_command,
    &reservation_limits_command,
    &guests_command,
    &vcluster_create_command,
    &vcluster_list_command,
    &vcluster_remove_command,
    &account_list_command,
    &account_set_command,
    &account_deposit_command,
    &account_withdraw_command,
    &account_ledger_command,
    &cost_list_command,
    &cost_set_command,
    &cost_remove_command,
    &usage_command,
    &export_command,
    &site_command,
    &unit_new_command,
    &image_add_command,
    &image_list_command,
    &image_remove_command,
    &token_command,
    &token_list_command,
    &token_revoke_command,
    &login_command,
    &logout_command,
    &passwd_command,
    &user_add_command,
    &user_set_command,
    &user_list_command,
    &group_add_command,
    &group_set_command,
    &group_remove_command,
    &group_list_command,
    &project_add_command,
    &project_set_command,
    &project_list_command,
    &audit_command,
    &authority_command,
    &discover_command,
    &list_command,
    &describe_command,
    &call_command,
    &bench_command,
    &completion_command,
    NULL,
};

const command_heading command_headings[] = {
    {"Setting up a cluster, and its upkeep", &up_command},
    {"Nodes", &nodes_command},
    {"Jobs", &map_command},
    {"Settings and placement", &settings_command},
    {"Borrowing and reserving", &pool_add_command},
    {"Virtual machines", &guests_command},
    {"Accounting", &account_list_command},
    {"Units and images", &unit_new_command},
    {"People and credentials", &token_command},
    {"Calling any server", &discover_command},
    {"The shell", &completion_command},
    {0},
};
// clang-format on
