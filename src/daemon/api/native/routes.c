#include "daemon/api/native/native.h"

#define BOX "/v1/boxes/{id}"
#define PROCESS BOX "/processes/{process}"
#define FILES BOX "/files"

static const struct route BOX_ROUTES[] = {
    {"POST", BOX "/exec", api_exec, "encoding", .body = BODY_JSON, .for_keys = true},
    {"POST", "/v1/boxes", api_create_box, .body = BODY_JSON, .large_body = true, .for_keys = true},
    {"GET", "/v1/boxes", api_list_boxes,
     .parameters = "all label session workflow spending limit after", .for_keys = true},
    {"GET", BOX, .handle = api_show_box, .for_keys = true},
    {"DELETE", BOX, .handle = api_delete_box, .for_keys = true},
    {"GET", BOX "/usage", .handle = api_show_usage, .for_keys = true},
    {"POST", BOX "/end", api_end_box, .parameters = "wait", .for_keys = true},
    {"GET", BOX "/wait", .handle = api_wait_for_box, .for_keys = true},
    {"POST", BOX "/renew", api_renew_box, .body = BODY_JSON, .for_keys = true},
    {"POST", BOX "/hold", .handle = api_hold_box, .for_keys = true},
    {"GET", BOX "/out", .handle = api_read_out, .for_keys = true},
    {"DELETE", BOX "/out", .handle = api_drop_out, .for_keys = true},

    {"POST", BOX "/allow", api_allow, .body = BODY_JSON, .large_body = true, .for_keys = true},
    {"POST", BOX "/revoke", api_revoke, .body = BODY_JSON, .for_keys = true},
    {"GET", BOX "/policy", .handle = api_show_policy, .for_keys = true},
    {"GET", "/v1/secrets", api_list_secrets, .parameters = "limit after"},
    {"PUT", "/v1/secrets/{name}", api_set_secret, .body = BODY_JSON},
    {"DELETE", "/v1/secrets/{name}", .handle = api_delete_secret},
    {"GET", "/v1/jwks", .handle = api_show_jwks, .for_keys = true},

    {"POST", BOX "/processes", api_start_process, .body = BODY_JSON, .for_keys = true},
    {"GET", BOX "/processes", api_list_processes, .parameters = "all limit after",
     .for_keys = true},
    {"GET", PROCESS, api_show_process, .parameters = "wait", .for_keys = true},
    {"DELETE", PROCESS, .handle = api_kill_process, .for_keys = true},
    {"GET", PROCESS "/output", api_read_output, .parameters = "stdout stderr follow new",
     .for_keys = true},
    {"POST", PROCESS "/stdin", api_write_stdin, "offset close", .body = BODY_STREAM,
     .for_keys = true},
    {"POST", PROCESS "/signal", api_signal_process, .body = BODY_JSON, .for_keys = true},
    {"POST", PROCESS "/resize", api_resize_terminal, .body = BODY_JSON, .for_keys = true},

    {"GET", FILES, api_read_file, .parameters = "path user offset", .for_keys = true},
    {"PUT", FILES, api_write_file, "path user mode xattrs", .body = BODY_STREAM, .for_keys = true},
    {"DELETE", FILES, api_remove_file, .parameters = "path user recursive", .for_keys = true},
    {"GET", FILES "/stat", api_stat_file, .parameters = "path user follow details",
     .for_keys = true},
    {"GET", FILES "/list", api_list_directory, .parameters = "path user limit after details",
     .for_keys = true},
    {"POST", FILES "/mkdir", api_make_directory, .parameters = "path user mode", .for_keys = true},
    {"POST", FILES "/move", api_move_file, .parameters = "path user to", .for_keys = true},
    {"GET", FILES "/tree", api_read_tree, .parameters = "path user", .for_keys = true},
    {"PUT", FILES "/tree", api_write_tree, "path user", .body = BODY_STREAM, .for_keys = true},
    {"GET", FILES "/watch", api_watch_files, .parameters = "path user recursive details",
     .for_keys = true},

    {"GET", "/v1/events", api_list_events,
     .parameters = "box session workflow principal type since until follow newest limit after",
     .for_keys = true},
    {"GET", "/v1/tiers", .handle = api_list_tiers, .for_keys = true},
    {"GET", "/v1/daemon", api_show_daemon, .any_version = true},
    {"POST", "/v1/daemon/stop", api_stop_daemon, .any_version = true},
    {0},
};

void api_refuse(struct exchange *x, const struct err *e)
{
    exchange_reply(x, e->kind->http_status, json_from_err(e));
}

const struct front NATIVE_FRONT = {
    .routes =
        (const struct route *const[]){
            BOX_ROUTES,       CODE_ROUTES,     BROWSER_ROUTES,  CDP_ROUTES,      DESKTOP_ROUTES,
            PORT_ROUTES,      IMAGE_ROUTES,    SNAPSHOT_ROUTES, PROJECT_ROUTES,  DRIVE_ROUTES,
            KEY_ROUTES,       APPROVAL_ROUTES, TOOL_ROUTES,     BUDGET_ROUTES,   MEMORY_ROUTES,
            DASHBOARD_ROUTES, STOP_ROUTES,     REPORT_ROUTES,   TIMELINE_ROUTES, NULL},
    .refuse = api_refuse,
};
