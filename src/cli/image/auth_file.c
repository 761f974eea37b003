#include "cli/image/auth_file.h"

#include "base/text.h"

#include <string.h>
#include <strings.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define HELPER_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"

/* As leniently as Docker: the last of a repeated key counts, and an empty file has nothing. */
static json_t *parse(struct slice text, struct err *e)
{
    slice_skip_nocase(&text, BYTE_ORDER_MARK);
    size_t blanks = 0;
    while (blanks < text.len && text.ptr[blanks] && strchr(" \t\r\n", text.ptr[blanks]))
        blanks++;
    if (blanks == text.len)
        return json_object();
    json_error_t fault;
    AUTO_JSON json_t *root = json_loadb((const char *)text.ptr, text.len, 0, &fault);
    if (json_is_object(root))
        return json_incref(root);
    if (root)
        err_set(e, &ERR_INVALID, "it is not a JSON object");
    else
        err_set(e, &ERR_INVALID, "it is not valid JSON, at line %d", fault.line);
    return NULL;
}

/* Go matches a member's name in any case, and helpers and scripts rely on it. */
static json_t *member(const json_t *object, const char *name)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)object, key, value)
        if (strcasecmp(key, name) == 0 && !json_is_null(value))
            return value;
    return NULL;
}

static const char *text_member(const json_t *object, const char *name)
{
    const char *text = json_string_value(member(object, name));
    return text && *text ? text : NULL;
}

/* 0 if the key is for something else; otherwise more for a closer match. A key is a registry, a
 * registry and the start of a path, or a URL, whose path means nothing. */
static size_t closeness(const char *key, const struct image_name *name)
{
    struct slice path = slice_str(key), registry;
    bool is_url = slice_skip_nocase(&path, "https://") || slice_skip_nocase(&path, "http://");
    slice_split(&path, '/', &registry);
    if (!image_registry_is(name, registry))
        return 0;
    path.len -= path.len && path.ptr[path.len - 1] == '/';
    if (is_url || slice_equals(path, "v1") || slice_equals(path, "v2"))
        return 1;
    bool leads = path.len <= strlen(name->repository) &&
                 (!path.len || (memcmp(path.ptr, name->repository, path.len) == 0 &&
                                strchr("/", name->repository[path.len])));
    return leads ? 2 + path.len : 0;
}

static bool has_login(const json_t *entry)
{
    return text_member(entry, "auth") || text_member(entry, "username") ||
           text_member(entry, "identitytoken") || text_member(entry, "registrytoken");
}

static const json_t *closest(const json_t *map, const struct image_name *name)
{
    const json_t *best = NULL, *value;
    size_t best_closeness = 0;
    const char *key;
    json_object_foreach ((json_t *)map, key, value) {
        size_t found = closeness(key, name);
        if (found > best_closeness && (json_is_string(value) || has_login(value))) {
            best = value;
            best_closeness = found;
        }
    }
    return best;
}

static void put_text(json_t *login, const char *key, const char *text)
{
    if (text)
        json_object_set_new(login, key, json_string(text));
}

/* `auth` is USER:PASSWORD in base64, which `base64` wraps and `echo` ends with a newline. */
static int put_pair(json_t *login, const char *auth, struct err *e)
{
    AUTO_BUF struct buf packed = {.max = AUTH_FILE_MAX}, pair = {.max = AUTH_FILE_MAX};
    for (; *auth; auth++)
        if (!strchr("\r\n", *auth))
            buf_append(&packed, auth, 1);
    while (packed.len % 4 && !packed.overflowed)
        buf_append(&packed, "=", 1);
    bool decoded = text_base64_decode(&pair, buf_slice(&packed));
    struct slice password = text_without_line_end(buf_slice(&pair)), username;
    if (!decoded || !text_is_utf8(password) || !slice_split(&password, ':', &username) ||
        memchr(pair.data, 0, pair.len))
        return err_set(e, &ERR_INVALID, "this registry's `auth` is not USER:PASSWORD in base64");
    if (username.len)
        json_object_set_new(login, "username", json_lossy(username));
    if (password.len)
        json_object_set_new(login, "password", json_lossy(password));
    return 0;
}

static json_t *read_login(const json_t *entry, struct err *e)
{
    AUTO_JSON json_t *login = json_object();
    put_text(login, "username", text_member(entry, "username"));
    put_text(login, "password", text_member(entry, "password"));
    put_text(login, "identity_token", text_member(entry, "identitytoken"));
    put_text(login, "token", text_member(entry, "registrytoken"));
    const char *auth = text_member(entry, "auth");
    return auth && put_pair(login, auth, e) < 0 ? NULL : json_incref(login);
}

int auth_file_find(struct slice text, const struct image_name *name, struct auth_entry *out,
                   struct err *e)
{
    *out = (struct auth_entry){0};
    AUTO_JSON json_t *root = parse(text, e);
    if (!root)
        return -1;
    const char *helper = json_string_value(closest(member(root, "credHelpers"), name));
    helper = helper ? helper : text_member(root, "credsStore");
    if (helper && (helper[strspn(helper, HELPER_CHARACTERS)] ||
                   !slice_to_str(slice_str(helper), out->helper, sizeof out->helper)))
        return err_set(e, &ERR_INVALID, "its credential helper has no plain name");
    const json_t *entry = closest(member(root, "auths"), name);
    if (!json_is_object(entry))
        return 0;
    out->login = read_login(entry, e);
    return out->login ? 0 : -1;
}

int auth_helper_read(struct slice text, json_t **login, struct err *e)
{
    AUTO_JSON json_t *answer = parse(text, e);
    if (!answer)
        return -1;
    const char *username = text_member(answer, "Username"), *secret = text_member(answer, "Secret");
    if (!secret)
        return 0;
    if (username && strcmp(username, "<token>") == 0)
        *login = json_pack("{s:s}", "identity_token", secret);
    else
        *login = json_pack("{s:s*,s:s}", "username", username, "password", secret);
    return 0;
}
