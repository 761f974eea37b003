/* apt says where its files are. `apt-get indextargets` would list the sources, but takes a second
 * and leaves out which keys sign them. */
#include "cli/mirrors/finders.h"

#include "base/mem.h"
#include "cli/mirrors/apt_sources.h"
#include "cli/mirrors/caller.h"
#include "cli/mirrors/site.h"
#include "cli/mirrors/words.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

struct apt {
    json_t *mirror;
    json_t *places; /* what apt-config said */
    json_t *stanzas;
    struct buf logins, trusted_keys;
};

typedef void file_reader(struct apt *apt, const char *path, struct slice content);

static int ask_for_places(json_t *places, struct err *e)
{
    const struct tool_call call = {
        .argv = (const char *const[]){"apt-config", "shell", "sources", "Dir::Etc::sourcelist/f",
                                      "sources.d", "Dir::Etc::sourceparts/d", "keys",
                                      "Dir::Etc::trusted/f", "keys.d", "Dir::Etc::trustedparts/d",
                                      "logins", "Dir::Etc::netrc/f", "logins.d",
                                      "Dir::Etc::netrcparts/d", "ca", "Acquire::https::CAInfo",
                                      "arch", "APT::Architecture", NULL},
        .install = "apt",
        .check = "apt-config dump",
    };
    AUTO_BUF struct buf output = {.max = CALLER_MAX_FILE};
    if (caller_check_path(getenv("APT_CONFIG"), e) < 0 || caller_run(&call, &output, e) < 0)
        return -1;
    for (struct slice rest = buf_slice(&output), line, name; rest.len;) {
        slice_split(&rest, '\n', &line);
        if (slice_split(&line, '=', &name))
            json_object_setn_new(places, (const char *)name.ptr, name.len,
                                 json_lossy(words_unquote(line)));
    }
    return 0;
}

static int read_file(struct apt *apt, const char *path, file_reader *reader, struct err *e)
{
    AUTO_BUF struct buf content = {.max = CALLER_MAX_FILE};
    if (caller_read(path, &content, e) < 0)
        return -1;
    if (content.len)
        reader(apt, path, buf_slice(&content));
    return 0;
}

/* The place's main file, then those in its directory that have one of the extensions. */
static int read_place(struct apt *apt, const char *place, const char *extensions,
                      file_reader *reader, struct err *e)
{
    AUTO_FREE char *parts = mem_format("%s.d", place);
    AUTO_FREE char *pattern =
        mem_format("%s/*.%s", json_text_at(apt->places, parts, "/dev/null"), extensions);
    glob_t found = {0};
    glob(pattern, GLOB_BRACE, NULL, &found);
    int status = read_file(apt, json_text_at(apt->places, place, NULL), reader, e);
    for (size_t i = 0; status == 0 && i < found.gl_pathc; i++)
        status = read_file(apt, found.gl_pathv[i], reader, e);
    globfree(&found);
    return status;
}

static void take_sources(struct apt *apt, const char *path, struct slice content)
{
    if (slice_ends_with(slice_str(path), ".sources"))
        apt_read_deb822(content, apt->stanzas);
    else
        apt_read_one_line(content, apt->stanzas);
}

static void take_logins(struct apt *apt, const char *path, struct slice content)
{
    (void)path;
    buf_printf(&apt->logins, "%.*s\n", WORD_ARGS(content));
}

/* A binary keyring starts with a public key's packet, in the old or the new format. */
static void append_keys(struct buf *keys, struct slice content)
{
    if (content.len && ((content.ptr[0] & 0xfc) == 0x98 || content.ptr[0] == 0xc6))
        buf_append(keys, content.ptr, content.len);
    else
        apt_dearmour(keys, content);
}

static void take_keys(struct apt *apt, const char *path, struct slice content)
{
    (void)path;
    append_keys(&apt->trusted_keys, content);
}

/* A field as words with one space between them, or NULL. */
static json_t *field(const json_t *stanza, const char *name)
{
    AUTO_FREE char *text = mem_strdup(json_text_at(stanza, name, ""));
    for (char *comma; (comma = strchr(text, ','));)
        *comma = ' ';
    AUTO_BUF struct buf joined = {.max = strlen(text) + 1};
    for (struct slice rest = slice_str(text), word; words_next(&rest, &word);)
        buf_printf(&joined, "%s%.*s", joined.len ? " " : "", WORD_ARGS(word));
    return joined.len ? json_lossy(buf_slice(&joined)) : NULL;
}

static json_t *number_of_keyring(const struct apt *apt, struct slice keys)
{
    json_t *keyrings = json_object_get(apt->mirror, "keyrings");
    AUTO_JSON json_t *keyring = json_base64(keys);
    size_t i = 0;
    while (i < json_array_size(keyrings) && !json_equal(json_array_get(keyrings, i), keyring))
        i++;
    if (i == json_array_size(keyrings))
        json_array_append(keyrings, keyring);
    return json_integer((json_int_t)i);
}

/* Signed-By is a key, or files and fingerprints. With no file, the keys are all that apt trusts. */
static int add_keys(const struct apt *apt, const json_t *stanza, json_t *source, struct err *e)
{
    AUTO_BUF struct buf keys = {.max = CALLER_MAX_FILE};
    AUTO_BUF struct buf fingerprints = {.max = CALLER_MAX_FILE};
    bool has_own = apt_dearmour(&keys, slice_str(json_text_at(stanza, "signed-by", "")));
    AUTO_JSON json_t *list = has_own ? NULL : field(stanza, "signed-by");
    struct slice rest = slice_str(list ? json_string_value(list) : ""), word;
    while (words_next(&rest, &word)) {
        if (word.ptr[0] != '/') {
            buf_printf(&fingerprints, "%s%.*s", fingerprints.len ? " " : "", WORD_ARGS(word));
            continue;
        }
        AUTO_FREE char *path = slice_dup(word);
        AUTO_BUF struct buf content = {.max = CALLER_MAX_FILE};
        if (caller_read(path, &content, e) < 0)
            return -1;
        append_keys(&keys, buf_slice(&content));
        has_own = true;
    }
    if (fingerprints.len)
        json_object_set_new(source, "fingerprints", json_lossy(buf_slice(&fingerprints)));
    struct slice chosen = buf_slice(has_own ? &keys : &apt->trusted_keys);
    return json_object_set_new(source, "keyring", number_of_keyring(apt, chosen));
}

/* Cloud images list their mirrors in a file. This takes the first. */
static int follow_mirror_list(struct slice *url, struct buf *list, struct err *e)
{
    if (!slice_skip_nocase(url, "mirror+file:"))
        return 0;
    slice_skip_nocase(url, "//");
    AUTO_FREE char *path = slice_dup(*url);
    if (caller_read(path, list, e) < 0)
        return -1;
    for (struct slice rest = buf_slice(list), line; rest.len && !site_is_web(*url);) {
        slice_split(&rest, '\n', &line);
        words_next(&line, url);
    }
    return 0;
}

static char *with_architecture(const struct apt *apt, struct slice url)
{
    AUTO_BUF struct buf out = {.max = CALLER_MAX_FILE};
    for (struct slice byte; url.len;) {
        if (slice_skip_nocase(&url, "$(ARCH)"))
            buf_printf(&out, "%s", json_text_at(apt->places, "arch", ""));
        else if (slice_take(&url, 1, &byte))
            buf_append(&out, byte.ptr, 1);
    }
    return mem_strdup(buf_str(&out));
}

static int add_source(const struct apt *apt, const json_t *stanza, struct slice url, struct err *e)
{
    AUTO_BUF struct buf list = {.max = CALLER_MAX_FILE};
    struct site site;
    if (follow_mirror_list(&url, &list, e) < 0)
        return -1;
    if (!site_is_web(url))
        return 0;
    AUTO_FREE char *plain = with_architecture(apt, url);
    if (site_parse(slice_str(plain), "a source's URI", &site, e) < 0 ||
        site_use_netrc(&site, buf_slice(&apt->logins), e) < 0 ||
        site_grant(apt->mirror, &site, site_path(&site), e) < 0)
        return -1;
    json_t *source = json_pack("{ss so* so* so* so* so* so*}", "url", site.url, "types",
                               field(stanza, "types"), "suites", field(stanza, "suites"),
                               "components", field(stanza, "components"), "architectures",
                               field(stanza, "architectures"), "trusted", field(stanza, "trusted"),
                               "check_valid_until", field(stanza, "check-valid-until"));
    json_array_append_new(json_object_get(apt->mirror, "sources"), source);
    return add_keys(apt, stanza, source, e);
}

static int add_sources(struct apt *apt, struct err *e)
{
    if (ask_for_places(apt->places, e) < 0 ||
        read_place(apt, "sources", "{list,sources}", take_sources, e) < 0 ||
        read_place(apt, "keys", "{gpg,asc}", take_keys, e) < 0 ||
        read_place(apt, "logins", "conf", take_logins, e) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(apt->stanzas); i++) {
        const json_t *stanza = json_array_get(apt->stanzas, i);
        struct slice enabled = slice_str(json_text_at(stanza, "enabled", ""));
        if (slice_equals_nocase(enabled, "no") || slice_equals_nocase(enabled, "false"))
            continue;
        struct slice urls = slice_str(json_text_at(stanza, "uris", "")), url;
        while (words_next(&urls, &url))
            if (add_source(apt, stanza, url, e) < 0)
                return -1;
    }
    return site_trust_file(apt->mirror, json_text_at(apt->places, "ca", NULL), e);
}

int find_apt(json_t *mirror, struct err *e)
{
    AUTO_JSON json_t *places = json_object();
    AUTO_JSON json_t *stanzas = json_array();
    struct apt apt = {mirror, places, stanzas, {.max = CALLER_MAX_FILE}, {.max = CALLER_MAX_FILE}};
    json_object_update_new(mirror, json_pack("{s[] s[]}", "sources", "keyrings"));
    int status = add_sources(&apt, e);
    buf_free(&apt.logins);
    buf_free(&apt.trusted_keys);
    return status;
}
