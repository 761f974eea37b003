#include "daemon/api/native/native.h"

#define BOX "/v1/boxes/{id}"
#define PROCESS BOX "/processes/{process}"
#define FILES BOX "/files"

static const struct route BOX_ROUTES[] = {
    {"POST", BOX "/exec", api_exec, "encoding", .body = BODY_JSON},
    {"POST", "/v1/boxes", api_create_box, .body = BODY_JSON, .large_body = true},
    {"GET", "/v1/boxes", api_list_boxes, .parameters = "all label session workflow limit after"},
    {"GET", BOX, .handle = api_show_box},
    {"DELETE", BOX, .handle = api_delete_box},
    {"POST", BOX "/end", .handle = api_end_box},
    {"GET", BOX "/wait", .handle = api_wait_for_box},
    {"POST", BOX "/renew", api_renew_box, .body = BODY_JSON},
    {"POST", BOX "/hold", .handle = api_hold_box},
    {"GET", BOX "/out", .handle = api_read_out},
    {"DELETE", BOX "/out", .handle = api_drop_out},

    {"POST", BOX "/allow", api_allow, .body = BODY_JSON, .large_body = true},
    {"POST", BOX "/revoke", api_revoke, .body = BODY_JSON},
    {"GET", BOX "/policy", .handle = api_show_policy},
    {"GET", "/v1/secrets", api_list_secrets, .parameters = "limit after"},
    {"PUT", "/v1/secrets/{name}", api_set_secret, .body = BODY_JSON},
    {"DELETE", "/v1/secrets/{name}", .handle = api_delete_secret},
    {"GET", "/v1/jwks", .handle = api_show_jwks},

    {"POST", BOX "/processes", api_start_process, .body = BODY_JSON},
    {"GET", BOX "/processes", api_list_processes, .parameters = "all limit after"},
    {"GET", PROCESS, api_show_process, .parameters = "wait"},
    {"DELETE", PROCESS, .handle = api_kill_process},
    {"GET", PROCESS "/output", api_read_output, .parameters = "stdout stderr follow"},
    {"POST", PROCESS "/stdin", api_write_stdin, "offset close", .body = BODY_STREAM},
    {"POST", PROCESS "/signal", api_signal_process, .body = BODY_JSON},
    {"POST", PROCESS "/resize", api_resize_terminal, .body = BODY_JSON},

    {"GET", FILES, api_read_file, .parameters = "path user offset"},
    {"PUT", FILES, api_write_file, "path user mode", .body = BODY_STREAM},
    {"DELETE", FILES, api_remove_file, .parameters = "path user recursive"},
    {"GET", FILES "/stat", api_stat_file, .parameters = "path user follow"},
    {"GET", FILES "/list", api_list_directory, .parameters = "path user limit after"},
    {"POST", FILES "/mkdir", api_make_directory, .parameters = "path user mode"},
    {"POST", FILES "/move", api_move_file, .parameters = "path user to"},
    {"GET", FILES "/tree", api_read_tree, .parameters = "path user"},
    {"PUT", FILES "/tree", api_write_tree, "path user", .body = BODY_STREAM},
    {"GET", FILES "/watch", api_watch_files, .parameters = "path user recursive"},

    {"GET", "/v1/events", api_list_events,
     .parameters = "box session workflow type follow limit after"},
    {"GET", "/v1/tiers", .handle = api_list_tiers},
    {"GET", "/v1/daemon", api_show_daemon, .any_version = true},
    {"POST", "/v1/daemon/stop", api_stop_daemon, .any_version = true},
    {0},
};

const struct route *const NATIVE_ROUTES[] = {
    BOX_ROUTES, IMAGE_ROUTES, SNAPSHOT_ROUTES, PROJECT_ROUTES, DRIVE_ROUTES, NULL,
};
