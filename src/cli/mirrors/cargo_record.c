#include "cli/mirrors/cargo_record.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "cli/mirrors/caller.h"

#include <fcntl.h>
#include <stdlib.h>

static json_t *read_record(const char *home)
{
    AUTO_FREE char *path = mem_format("%s/registry/index", home);
    AUTO_DIR DIR *listing = opendir(path);
    const char *name = listing ? dir_next(listing) : NULL;
    AUTO_FREE char *file = mem_format("%s/%s/config.json", path, name ? name : "");
    AUTO_BUF struct buf text = {.max = CALLER_MAX_FILE};
    struct err ignored;
    file_read(AT_FDCWD, file, &text);
    return json_pack("{ss* so*}", "directory", name, "config",
                     json_parse(buf_slice(&text), &ignored));
}

/* `cargo login` fetches config.json and nothing more, then stops for want of a token to save. */
static int run_cargo(const struct cargo_query *query, const char *home, struct err *e)
{
    const char *const settings[][2] = {
        {"CARGO_HOME", home},
        {"CARGO_REGISTRIES_HUTCH_INDEX", query->index},
        {"CARGO_REGISTRIES_HUTCH_TOKEN", query->token},
        {"CARGO_HTTP_CAINFO", query->ca_file},
        {"CARGO_HTTP_PROXY", query->proxy},
        {"CARGO_HTTP_TIMEOUT", "10"},
        {"CARGO_NET_RETRY", "1"},
        {"CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS", "cargo:token"},
        {"RUSTUP_AUTO_INSTALL", "0"},
    };
    char *variables[ARRAY_LEN(settings) + 1] = {0};
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_LEN(settings); i++)
        if (settings[i][1])
            variables[count++] = mem_format("%s=%s", settings[i][0], settings[i][1]);
    const struct tool_call call = {
        .argv = (const char *const[]){"cargo", "login", "--registry",
                                      query->index ? "hutch" : CARGO_DEFAULT_SOURCE, NULL},
        .variables = (const char *const *)variables,
        .install = "cargo 1.74 or later",
        .check = "cargo search",
        .may_fail = true,
    };
    AUTO_BUF struct buf output = {.max = CALLER_MAX_FILE};
    int status = caller_run(&call, &output, e);
    while (count)
        free(variables[--count]);
    return status;
}

json_t *cargo_fetch_record(const struct cargo_query *query, struct err *e)
{
    char home[] = "/tmp/hutch-cargo-XXXXXX";
    if (!mkdtemp(home)) {
        err_file(e, "cannot make a directory in /tmp");
        return NULL;
    }
    json_t *record = run_cargo(query, home, e) < 0 ? NULL : read_record(home);
    dir_remove_tree(AT_FDCWD, home);
    return record;
}
