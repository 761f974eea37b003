/* Paths and files as envd spells them. */
#include "daemon/api/e2b/envd.h"

#include "base/mem.h"
#include "base/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static char *home_of(const char *user)
{
    return strcmp(user, "root") == 0 ? mem_strdup("/root")
           : *user                   ? mem_format("/home/%s", user)
                                     : mem_strdup(E2B_HOME);
}

char *envd_path(const struct job *job, const char *path)
{
    AUTO_FREE char *home = home_of(job->user);
    bool has_tilde = path[0] == '~' && (!path[1] || path[1] == '/');
    AUTO_FREE char *whole = mem_format("%s/%s", *path == '/' ? "" : home, path + has_tilde);
    AUTO_BUF struct buf clean = {.max = strlen(whole) + 1};
    for (struct slice rest = slice_str(whole), name; rest.len;) {
        slice_split(&rest, '/', &name);
        if (slice_equals(name, "..")) {
            while (clean.len && clean.data[--clean.len] != '/')
                continue;
        } else if (name.len && !slice_equals(name, ".")) {
            buf_printf(&clean, "/%.*s", (int)name.len, (const char *)name.ptr);
        }
    }
    return mem_strdup(clean.len ? buf_str(&clean) : "/");
}

char *envd_read_path(const struct job *job, struct fields *f, const char *key)
{
    const char *path = "";
    const json_t *given = fields_get(f, key);
    if (!json_is_string(given) || json_string_length(given))
        fields_string(f, key, PATH_MAX - 1, &path);
    return envd_path(job, path);
}

json_t *envd_file_query(const struct job *job, const char *path, json_t *more)
{
    /* A name from the box need not be UTF-8, and a query can hold any. */
    json_t *query = json_pack("{s:o,s:s*}", "path", json_string_nocheck(path), "user",
                              *job->user ? job->user : NULL);
    json_object_update_new(query, more);
    return query;
}

char *envd_text(const json_t *text)
{
    AUTO_BUF struct buf bytes = {.max = PATH_MAX};
    if (json_is_string(text))
        return mem_strdup(json_string_value(text));
    text_base64_decode(&bytes, slice_str(json_text_at(text, "base64", "")));
    return mem_strdup(buf_str(&bytes));
}

static const char *type_of(const char *type)
{
    return strcmp(type, "directory") == 0 ? "FILE_TYPE_DIRECTORY"
           : strcmp(type, "symlink") == 0 ? "FILE_TYPE_SYMLINK"
           : strcmp(type, "file") == 0    ? "FILE_TYPE_FILE"
                                          : "FILE_TYPE_UNSPECIFIED";
}

static json_t *spell_mode(const char *type, unsigned long mode)
{
    char text[] = "-rwxrwxrwx";
    for (int bit = 0; bit < 9; bit++)
        if (!(mode >> bit & 1))
            text[9 - bit] = '-';
    if (strcmp(type, "directory") == 0 || strcmp(type, "symlink") == 0)
        text[0] = *type == 'd' ? 'd' : 'L';
    return json_string(text);
}

static json_t *metadata_of(const json_t *entry)
{
    json_t *metadata = json_object(), *value;
    const char *name;
    json_object_foreach (json_object_get(entry, "xattrs"), name, value)
        if (text_starts_with(name, ENVD_XATTR))
            json_object_set(metadata, name + strlen(ENVD_XATTR), value);
    return metadata;
}

static json_t *target_of(const char *path, const json_t *entry)
{
    if (!json_object_get(entry, "target"))
        return NULL;
    AUTO_FREE char *target = envd_text(json_object_get(entry, "target"));
    AUTO_FREE char *joined =
        *target == '/' ? mem_strdup(target) : mem_format("%s/../%s", path, target);
    AUTO_FREE char *absolute = envd_path(&(struct job){0}, joined);
    return json_lossy(slice_str(absolute));
}

json_t *envd_describe_entry(const char *path, const json_t *entry)
{
    const char *type = json_text_at(entry, "type", ""), *name = strrchr(path, '/') + 1;
    unsigned long mode = strtoul(json_text_at(entry, "mode", ""), NULL, 8) & 0777;
    json_t *described = json_pack(
        "{s:o,s:o,s:s,s:o,s:i,s:o,s:s,s:s,s:o*,s:b,s:o}", "name",
        json_lossy(slice_str(*name ? name : path)), "path", json_lossy(slice_str(path)), "type",
        type_of(json_text_at(entry, "target_type", type)), "size",
        json_sprintf("%" JSON_INTEGER_FORMAT, (json_int_t)json_integer_at(entry, "size")), "mode",
        (int)mode, "permissions", spell_mode(type, mode), "owner", json_text_at(entry, "owner", ""),
        "group", json_text_at(entry, "group", ""), "symlinkTarget", target_of(path, entry),
        "isSymlink", strcmp(type, "symlink") == 0, "metadata", metadata_of(entry));
    /* Clients would refuse the whole reply for a year that has not four digits. */
    const char *time = json_text_at(entry, "modified_at", "");
    if (strspn(time, "0123456789") == 4 && !text_starts_with(time, "0000"))
        json_object_set_new(described, "modifiedTime", json_string(time));
    return described;
}
