#include "cli/mirrors/finders.h"

#include "base/mem.h"
#include "cli/mirrors/caller.h"
#include "cli/mirrors/site.h"
#include "cli/mirrors/words.h"

#include <stdlib.h>
#include <string.h>

/* go takes a URL with no scheme for https. */
static int add_site(json_t *mirror, struct slice text, const char *setting, struct slice netrc,
                    struct site *site, struct err *e)
{
    AUTO_FREE char *url =
        mem_format("%s%.*s", site_is_web(text) ? "" : "https://", WORD_ARGS(text));
    if (site_parse(slice_str(url), setting, site, e) < 0 || site_use_netrc(site, netrc, e) < 0)
        return -1;
    return site_grant(mirror, site, site_path(site), e);
}

/* The list ends at "direct", which would need every code host. */
static int add_proxies(json_t *mirror, const char *list, struct slice netrc, struct err *e)
{
    AUTO_BUF struct buf kept = {.max = CALLER_MAX_FILE};
    char separator = ',';
    while (*list) {
        size_t len = strcspn(list, ",|");
        struct slice entry = slice_trim(slice_of(list, len));
        if (slice_equals(entry, "direct") || slice_equals(entry, "off"))
            break;
        if (entry.len && !slice_skip_nocase(&entry, "file:")) {
            struct site site;
            if (add_site(mirror, entry, "GOPROXY", netrc, &site, e) < 0)
                return -1;
            buf_printf(&kept, "%.*s%s", kept.len > 0, &separator, site.url);
            separator = list[len];
        }
        list += len + (list[len] != '\0');
    }
    json_object_set_new(mirror, "proxy", json_string(buf_str(&kept)));
    return 0;
}

/* NAME[+KEY] [URL]. go asks the database itself when no proxy passes it on. */
static int add_checksum_database(json_t *mirror, struct slice setting, struct slice netrc,
                                 struct err *e)
{
    struct slice key, place;
    if (!words_next(&setting, &key) || slice_equals(key, "off")) {
        json_object_set_new(mirror, "sumdb", json_string("off"));
        return 0;
    }
    bool has_url = words_next(&setting, &place);
    struct slice name = key;
    if (!has_url)
        slice_split(&name, '+', &place);
    struct site site;
    if (add_site(mirror, place, "GOSUMDB", netrc, &site, e) < 0)
        return -1;
    json_object_set_new(
        mirror, "sumdb",
        json_sprintf("%.*s%s%s", WORD_ARGS(key), has_url ? " " : "", has_url ? site.url : ""));
    return 0;
}

static void copy_patterns(json_t *mirror, const char *member, const char *patterns)
{
    AUTO_BUF struct buf joined = {.max = CALLER_MAX_FILE};
    for (struct slice rest = slice_str(patterns), word; words_next(&rest, &word);)
        buf_append(&joined, word.ptr, word.len);
    if (joined.len)
        json_object_set_new(mirror, member, json_string(buf_str(&joined)));
}

int find_go(json_t *mirror, struct err *e)
{
    const struct tool_call call = {
        .argv = (const char *const[]){"go", "env", "-json", "GOENV", "GOPROXY", "GOSUMDB",
                                      "GONOPROXY", "GONOSUMDB", NULL},
        .variables = (const char *const[]){"GOWORK=off", "GOTOOLCHAIN=local", NULL},
        .install = "Go",
        .check = "go env",
    };
    const char *file = getenv("GOENV");
    if (caller_check_path(file && strcmp(file, "off") == 0 ? NULL : file, e) < 0 ||
        caller_check_path(getenv("XDG_CONFIG_HOME"), e) < 0)
        return -1;
    AUTO_JSON json_t *answer = caller_ask(&call, e);
    AUTO_FREE char *netrc_path = caller_path("NETRC", ".netrc");
    AUTO_BUF struct buf netrc = {.max = CALLER_MAX_FILE};
    if (!answer || caller_check_path(json_text_at(answer, "GOENV", NULL), e) < 0 ||
        caller_read(netrc_path, &netrc, e) < 0 ||
        add_proxies(mirror, json_text_at(answer, "GOPROXY", ""), buf_slice(&netrc), e) < 0)
        return -1;
    if (!json_text_at(mirror, "proxy", "")[0])
        return 0;
    copy_patterns(mirror, "no_proxy", json_text_at(answer, "GONOPROXY", ""));
    copy_patterns(mirror, "no_sumdb", json_text_at(answer, "GONOSUMDB", ""));
    return add_checksum_database(mirror, slice_str(json_text_at(answer, "GOSUMDB", "")),
                                 buf_slice(&netrc), e);
}
