/* The routes for names in a sandbox's file tree. */
#include "daemon/api/daytona/daytona.h"

#include "base/mem.h"
#include "base/text.h"
#include "daemon/api/daytona/errand.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* A listing is one reply. An entry counts as its path and this much more. */
enum { LARGEST_LISTING_MIB = 16, ENTRY_SIZE = 256, PAGE = 1000, DEEPEST = 256 };

json_t *daytona_file_query(const struct exchange *x, const char *path)
{
    return json_pack("{s:o*,s:s*}", "path", json_string_nocheck(path), "user",
                     daytona_user(x->box));
}

/* A call about the path in one parameter, with another passed on under the native API's name. */
static int change(struct exchange *x, const char *method, const char *route, const char *subject,
                  const char *given, const char *native, struct err *e)
{
    json_t *query = daytona_file_query(x, exchange_parameter(x, subject));
    json_object_set_new(query, native, json_string_nocheck(exchange_parameter(x, given)));
    return errand_call(x, (struct call_request){method, route, .query = query}, e);
}

static int make_folder(struct exchange *x, struct err *e)
{
    int outcome = change(x, "POST", NATIVE_FILES "/mkdir", "path", "mode", "mode", e);
    return outcome <= 0 ? outcome : exchange_reply(x, 201, NULL);
}

static int move(struct exchange *x, struct err *e)
{
    int outcome = change(x, "POST", NATIVE_FILES "/move", "source", "destination", "to", e);
    return outcome <= 0 ? outcome : exchange_reply(x, 200, NULL);
}

static int destroy(struct exchange *x, struct err *e)
{
    int outcome = change(x, "DELETE", NATIVE_FILES, "path", "recursive", "recursive", e);
    return outcome <= 0 ? outcome : exchange_reply(x, 204, NULL);
}

static bool has_type(const json_t *entry, const char *type)
{
    return strcmp(json_text_at(entry, "type", ""), type) == 0;
}

/* Such as drwxr-xr-x, as Go spells it. */
static json_t *spell_mode(const json_t *entry)
{
    char text[] = "-rwxrwxrwx";
    unsigned long bits = strtoul(json_text_at(entry, "mode", ""), NULL, 8);
    for (size_t i = 1; text[i]; i++)
        if (!(bits & 01000U >> i))
            text[i] = '-';
    text[0] = (char)(has_type(entry, "directory") ? 'd' : has_type(entry, "symlink") ? 'L' : '-');
    return json_string(text);
}

static json_t *describe(const json_t *entry, const char *path)
{
    struct slice name = slice_str(path);
    while (name.len > 1 && name.ptr[name.len - 1] == '/')
        name.len--;
    for (struct slice parent; name.len > 1 && memchr(name.ptr, '/', name.len);)
        slice_split(&name, '/', &parent);
    const char *time = json_text_at(entry, "modified_at", "");
    return json_pack("{s:o,s:o,s:b,s:I,s:o,s:s,s:o,s:o,s:s,s:s}", "name", json_lossy(name), "path",
                     json_lossy(slice_str(path)), "isDir", has_type(entry, "directory"), "size",
                     (json_int_t)json_integer_at(entry, "size"), "mode", spell_mode(entry),
                     "permissions", json_text_at(entry, "mode", ""), "owner",
                     json_sprintf("%" PRId64, json_integer_at(entry, "uid")), "group",
                     json_sprintf("%" PRId64, json_integer_at(entry, "gid")), "modTime", time,
                     "modifiedAt", time);
}

static int show(struct exchange *x, struct err *e)
{
    const char *path = exchange_parameter(x, "path");
    json_t *query = daytona_file_query(x, path);
    json_object_set_new(query, "follow", json_true());
    int outcome =
        errand_call(x, (struct call_request){"GET", NATIVE_FILES "/stat", .query = query}, e);
    return outcome <= 0 ? outcome : exchange_reply(x, 200, describe(errand_reply(x), path));
}

struct listing {
    json_t *entries;
    uint64_t size;
    json_t *folders; /* each is {path, depth}; those from `next` on are still to be listed */
    size_t next;
    struct call *call;
};

static void listing_free(void *work)
{
    struct listing *l = work;
    json_decref(l->entries);
    json_decref(l->folders);
    call_drop(&l->call);
    free(l);
}

static void add_folder(struct listing *l, const char *path, int64_t depth)
{
    json_array_append_new(l->folders, json_pack("{s:o,s:I}", "path", json_string_nocheck(path),
                                                "depth", (json_int_t)depth));
}

static int begin_listing(struct exchange *x, struct err *e)
{
    uint64_t depth = 1;
    const char *path = exchange_parameter(x, "path");
    if (exchange_number(x, "depth", 1, DEEPEST, &depth, e) < 0)
        return -1;
    struct listing *l = exchange_begin_work(x, sizeof *l, listing_free);
    *l = (struct listing){.entries = json_array(), .folders = json_array()};
    add_folder(l, path && *path ? path : ".", (int64_t)depth);
    return 0;
}

static int add_entry(struct listing *l, const json_t *folder, const json_t *entry, struct err *e)
{
    const json_t *name = json_object_get(entry, "name");
    const char *parent = json_text_at(folder, "path", ".");
    AUTO_BUF struct buf path = {.max = HTTP_MAX_HEAD + NAME_MAX};
    buf_printf(&path, "%s%s", parent, parent[strlen(parent) - 1] == '/' ? "" : "/");
    if (json_is_string(name))
        buf_printf(&path, "%s", json_string_value(name));
    else
        text_base64_decode(&path, slice_str(json_text_at(name, "base64", "")));
    l->size += ENTRY_SIZE + path.len;
    if (l->size > MIB(LARGEST_LISTING_MIB)) {
        err_set(e, &ERR_TOO_LARGE, "a listing can be at most %d MiB", LARGEST_LISTING_MIB);
        return err_remedy(e, "List a smaller folder, or with less depth.");
    }
    json_array_append_new(l->entries, describe(entry, buf_str(&path)));
    int64_t depth = json_integer_at(folder, "depth");
    if (depth > 1 && has_type(entry, "directory"))
        add_folder(l, buf_str(&path), depth - 1);
    return 0;
}

/* 1 when a page is added, and the next is due. */
static int list_page(struct exchange *x, struct listing *l, struct err *e)
{
    const json_t *folder = json_array_get(l->folders, l->next);
    if (!l->call) {
        json_t *query = daytona_file_query(x, json_text_at(folder, "path", "."));
        json_object_update_new(query, json_pack("{s:i,s:s*}", "limit", PAGE, "after", x->cursor));
        l->call = call_begin(
            x, (struct call_request){"GET", NATIVE_FILES "/list", x->box->id, .query = query});
    }
    int outcome = call_step(l->call, e);
    /* A folder further down that is shut, or has gone, is still an entry. */
    bool is_passed_over =
        outcome < 0 && l->next > 0 && (e->kind == &ERR_DENIED || e->kind == &ERR_NOT_FOUND);
    if (outcome <= 0 && !is_passed_over)
        return outcome;
    const json_t *page = call_reply(l->call), *entries = json_object_get(page, "items");
    for (size_t i = 0; i < json_array_size(entries); i++)
        if (add_entry(l, folder, json_array_get(entries, i), e) < 0)
            return -1;
    const char *cursor = json_text_at(page, "next", NULL);
    mem_drop(&x->cursor);
    x->cursor = cursor ? mem_strdup(cursor) : NULL;
    l->next += !cursor;
    call_drop(&l->call);
    return 1;
}

static int list(struct exchange *x, struct err *e)
{
    if (exchange_begins(x) && begin_listing(x, e) < 0)
        return -1;
    struct listing *l = x->work;
    while (l->next < json_array_size(l->folders)) {
        int outcome = list_page(x, l, e);
        if (outcome <= 0)
            return outcome;
    }
    return exchange_reply(x, 200, json_incref(l->entries));
}

#define FILES DAYTONA_TOOLBOX "/files"

const struct route DAYTONA_FILE_ROUTES[] = {
    {"GET", FILES, list, "path depth", .for_keys = true},
    {"DELETE", FILES, destroy, "path recursive", .for_keys = true},
    {"GET", FILES "/info", show, "path", .for_keys = true},
    {"POST", FILES "/folder", make_folder, "path mode", .for_keys = true},
    {"POST", FILES "/move", move, "source destination", .for_keys = true},
    {"POST", FILES "/bulk-upload", daytona_upload, .body = BODY_STREAM, .for_keys = true},
    {"POST", FILES "/bulk-download", daytona_download, .body = BODY_JSON, .for_keys = true},
    {0},
};
