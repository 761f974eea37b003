/* native.h: the /v1 API. docs/openapi.yaml describes each route. */
#pragma once

#include "daemon/api/exchange.h"

extern const struct route IMAGE_ROUTES[], SNAPSHOT_ROUTES[], PROJECT_ROUTES[], DRIVE_ROUTES[],
    KEY_ROUTES[], DASHBOARD_ROUTES[], PORT_ROUTES[], CODE_ROUTES[], DESKTOP_ROUTES[],
    BROWSER_ROUTES[], CDP_ROUTES[], APPROVAL_ROUTES[], TOOL_ROUTES[], BUDGET_ROUTES[],
    MEMORY_ROUTES[], STOP_ROUTES[], REPORT_ROUTES[], TIMELINE_ROUTES[];
extern const struct front NATIVE_FRONT;
/* The door's own service, which is all that a box can reach. */
extern const struct front DOOR_FRONT;

void api_refuse(struct exchange *x, const struct err *e);

handler api_show_daemon, api_stop_daemon, api_list_tiers;
handler api_create_box, api_list_boxes, api_show_usage, api_show_box, api_delete_box, api_end_box,
    api_wait_for_box, api_renew_box, api_hold_box, api_read_out, api_drop_out;
handler api_start_process, api_list_processes, api_show_process, api_kill_process,
    api_signal_process, api_resize_terminal;
handler api_exec, api_read_output, api_write_stdin;
handler api_read_file, api_write_file, api_remove_file, api_stat_file, api_list_directory,
    api_make_directory, api_move_file, api_read_tree, api_write_tree, api_watch_files;
handler api_allow, api_revoke, api_show_policy, api_set_secret, api_list_secrets, api_delete_secret,
    api_show_jwks;
handler api_list_events;

/* Steps. A persistent box outlives a power cut, so what was answered about it must too. */
handler api_await_durability, api_show_changed_box;

/* Notes when the daemon started. */
void api_note_start(void);
