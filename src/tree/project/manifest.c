#include "tree/project/manifest.h"

#include "base/mem.h"
#include "wire/msg.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* An entry is its kind (1 byte), size (8), digest and path. */
enum { MF_ENTRY = 1, MF_USER_RULES, MF_RULES, MF_RETURNS_COMMITS, MF_HEAD };

enum entry_kind entry_kind_of(mode_t mode)
{
    if (S_ISREG(mode))
        return mode & S_IXUSR ? ENTRY_EXECUTABLE : ENTRY_PLAIN;
    return S_ISLNK(mode) ? ENTRY_LINK : ENTRY_ABSENT;
}

bool entry_has_content(const struct manifest_entry *entry)
{
    return entry && entry->kind >= ENTRY_PLAIN && entry->kind <= ENTRY_LINK;
}

bool entry_is_same(const struct manifest_entry *a, const struct manifest_entry *b)
{
    if (!entry_has_content(a) || !entry_has_content(b))
        return entry_has_content(a) == entry_has_content(b);
    return a->kind == b->kind && digest_equals(&a->digest, &b->digest);
}

void manifest_add(struct manifest *m, struct manifest_entry entry)
{
    if (m->count == m->capacity) {
        m->capacity = max_u64(2 * m->capacity, 64);
        m->entries = mem_resize(m->entries, m->capacity, sizeof *m->entries);
    }
    entry.path = mem_strdup(entry.path);
    m->entries[m->count++] = entry;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct manifest_entry *)a)->path,
                  ((const struct manifest_entry *)b)->path);
}

void manifest_sort(struct manifest *m)
{
    if (m->count)
        qsort(m->entries, m->count, sizeof *m->entries, compare_paths);
}

size_t manifest_position(const struct manifest *m, const char *path)
{
    size_t low = 0, high = m->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(m->entries[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct manifest_entry *manifest_find(const struct manifest *m, const char *path)
{
    size_t at = manifest_position(m, path);
    return at < m->count && strcmp(m->entries[at].path, path) == 0 ? &m->entries[at] : NULL;
}

void manifest_write(const struct manifest *m, struct buf *out)
{
    msg_put_str(out, MF_USER_RULES, m->user_rules ? m->user_rules : "");
    msg_put_str(out, MF_RULES, m->rules ? m->rules : "");
    msg_put_u64(out, MF_RETURNS_COMMITS, m->returns_commits);
    msg_put_str(out, MF_HEAD, m->head.hex);
    AUTO_BUF struct buf field = {.max = KIB(8)};
    for (const struct manifest_entry *entry = m->entries; entry != m->entries + m->count; entry++) {
        buf_consume(&field, field.len);
        buf_append_uint(&field, 1, entry->kind);
        buf_append_uint(&field, 8, entry->size);
        buf_append(&field, entry->digest.bytes, DIGEST_SIZE);
        buf_append(&field, entry->path, strlen(entry->path));
        msg_put(out, MF_ENTRY, buf_slice(&field));
    }
}

/* Leaves the path in *field. */
static bool take_entry(struct slice *field, struct manifest_entry *entry)
{
    uint64_t kind;
    struct slice digest;
    if (!slice_take_uint(field, 1, &kind) || kind > ENTRY_OBJECT ||
        !slice_take_uint(field, 8, &entry->size) || !slice_take(field, DIGEST_SIZE, &digest))
        return false;
    entry->kind = (enum entry_kind)kind;
    memcpy(entry->digest.bytes, digest.ptr, DIGEST_SIZE);
    return field->len > 0;
}

static bool add_parsed(struct manifest *m, struct slice field)
{
    char path[PATH_MAX];
    struct manifest_entry entry = {.path = path};
    if (!take_entry(&field, &entry) || !slice_to_str(field, path, sizeof path))
        return false;
    manifest_add(m, entry);
    return true;
}

struct manifest_entry manifest_look_up(struct slice bytes, const char *path)
{
    struct manifest_entry entry = {0};
    for (struct slice field; msg_next(&bytes, MF_ENTRY, &field);)
        if (take_entry(&field, &entry) && slice_equals(field, path))
            return entry;
    return (struct manifest_entry){.kind = ENTRY_ABSENT};
}

int manifest_parse(struct slice bytes, struct manifest *out, struct err *e)
{
    out->user_rules = slice_dup(msg_get(bytes, MF_USER_RULES));
    out->rules = slice_dup(msg_get(bytes, MF_RULES));
    out->returns_commits = msg_get_u64(bytes, MF_RETURNS_COMMITS, 0);
    out->head = git_id_parse(msg_get(bytes, MF_HEAD));
    bool valid = msg_is_valid(bytes) && msg_has(bytes, MF_HEAD) && out->user_rules && out->rules;
    for (struct slice field; valid && msg_next(&bytes, MF_ENTRY, &field);)
        valid = add_parsed(out, field);
    manifest_sort(out);
    return valid ? 0 : err_set(e, &ERR_INVALID, "the project's manifest is damaged");
}

void manifest_free(struct manifest *m)
{
    for (size_t i = 0; i < m->count; i++)
        free(m->entries[i].path);
    free(m->entries);
    free(m->user_rules);
    free(m->rules);
    *m = (struct manifest){0};
}

/* The code points that HFS+, and the case folding of ext4, pass over. */
static bool starts_invisible(struct slice text)
{
    uint64_t c;
    return slice_take_uint(&text, 3, &c) &&
           ((c >= 0xe2808c && c <= 0xe2808f) || (c >= 0xe280aa && c <= 0xe280ae) ||
            (c >= 0xe281aa && c <= 0xe281af) || c == 0xefbbbf);
}

/* Windows also ends a name at a colon, drops dots and spaces from its end, and has short names. */
static bool part_is_git(struct slice part)
{
    uint8_t seen[5];
    size_t len = 0;
    for (struct slice next; part.len && part.ptr[0] != ':';) {
        slice_take(&part, starts_invisible(part) ? 3 : 1, &next);
        bool is_trailing = len >= 4 && (next.ptr[0] == '.' || next.ptr[0] == ' ');
        if (next.len > 1 || is_trailing)
            continue;
        if (len == sizeof seen)
            return false;
        seen[len++] = next.ptr[0];
    }
    return slice_equals_nocase(slice_of(seen, len), ".git") ||
           slice_equals_nocase(slice_of(seen, len), "git~1");
}

bool project_name_is_git(struct slice name)
{
    for (struct slice part; name.len;) {
        slice_split(&name, '\\', &part);
        if (part_is_git(part))
            return true;
    }
    return false;
}

bool project_path_is_clean(const char *path)
{
    struct slice rest = slice_str(path), name;
    if (rest.len > PROJECT_MAX_PATH)
        return false;
    for (size_t depth = 0; depth <= PROJECT_MAX_DEPTH; depth++) {
        bool more = slice_split(&rest, '/', &name);
        if (!name.len || name.len > NAME_MAX || slice_equals(name, ".") ||
            slice_equals(name, "..") || project_name_is_git(name))
            return false;
        if (!more)
            return true;
    }
    return false;
}
