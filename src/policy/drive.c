#include "policy/drive.h"

#include "base/mem.h"
#include "base/text.h"
#include "base/units.h"
#include "policy/ceiling.h"
#include "policy/path.h"
#include "policy/rule.h"
#include "json/list.h"

#include <string.h>

const char *drive_access_name(enum drive_access access)
{
    return access == DRIVE_READ ? "read" : "write";
}

static const char *fault_of(struct slice path)
{
    if (path.len > DRIVE_MAX_PATH)
        return "is longer than 1000 bytes";
    AUTO_BUF struct buf shown = {.max = 4 * (size_t)DRIVE_MAX_PATH};
    text_escape(&shown, path);
    if (shown.len != path.len || memchr(path.ptr, '\\', path.len))
        return "has a backslash, a control character or bytes that are not UTF-8";
    struct slice name;
    for (bool more = true; more;) {
        more = slice_split(&path, '/', &name);
        if (name.len == 0 || slice_equals(name, ".") || slice_equals(name, ".."))
            return "has an empty name, a slash at either end, '.' or '..'";
    }
    return NULL;
}

int drive_check_path(struct slice path, struct err *e)
{
    const char *fault = fault_of(path);
    if (!fault)
        return 0;
    err_set(e, &ERR_INVALID, "the drive path '%.*s' %s", (int)min_u64(path.len, 100), path.ptr,
            fault);
    return err_remedy(e, "Write it like reports/summary.md.");
}

static int check_pattern(const json_t *value, struct err *e)
{
    struct slice pattern = json_slice(value);
    const char *fault =
        memmem(pattern.ptr, pattern.len, "***", 3) ? "has three stars in a row" : fault_of(pattern);
    if (!fault)
        return 0;
    err_set(e, &ERR_INVALID, "this pattern %s", fault);
    return err_remedy(e, "Write it like \"reports/**\"; * matches within a name, ** across names.");
}

static const struct shape PATTERN = {SHAPE_TEXT, .definition = "drive_pattern", .min = 1,
                                     .max = DRIVE_MAX_PATH, .check = check_pattern};
static const struct shape PATTERNS = {SHAPE_LIST, .max = DRIVE_MAX_PATTERNS, .item = &PATTERN};
static const struct field DRIVE_FIELDS[] = {
    {"read", &PATTERNS, "Paths that the box may list and read, such as reports/**.", false},
    {"write", &PATTERNS, "Paths that it may write and remove. Earlier versions stay.", false},
    {"max_write", &RULE_SIZE_SHAPE, "Bytes that the box and its forks may write (1G).", false},
    {0},
};
const struct shape DRIVE_SHAPE = {SHAPE_RECORD, .definition = "drive", .fields = DRIVE_FIELDS};

/* In the spelling of path.h, where a percent sign would otherwise begin an escape. */
static const char *spell(const char *pattern, struct buf *out)
{
    *out = (struct buf){.max = 3 * (size_t)DRIVE_MAX_PATH};
    struct slice rest = slice_str(pattern), literal;
    for (bool more = true; more;) {
        more = slice_split(&rest, '*', &literal);
        path_pattern_quote(literal, out);
        buf_append(out, "*", more);
    }
    return buf_str(out);
}

static const json_t *patterns_of(const json_t *rules, enum drive_access access)
{
    return json_object_get(rules, drive_access_name(access));
}

bool drive_allows(const json_t *rules, enum drive_access access, const char *path)
{
    const json_t *patterns = patterns_of(rules, access);
    for (size_t i = 0; i < json_array_size(patterns); i++) {
        AUTO_BUF struct buf pattern = {0};
        if (path_matches(spell(list_text(patterns, i), &pattern), slice_str(path)))
            return true;
    }
    return false;
}

json_t *drive_rules_read(const json_t *given)
{
    AUTO_JSON json_t *rules = json_pack("{s:[],s:[]}", "read", "write");
    size_t count = 0;
    for (enum drive_access access = DRIVE_READ; access <= DRIVE_WRITE; access++) {
        json_array_extend((json_t *)patterns_of(rules, access),
                          (json_t *)patterns_of(given, access));
        count += json_array_size(patterns_of(rules, access));
    }
    const json_t *cap = json_object_get(given, "max_write");
    if (cap)
        json_object_set_new(rules, "max_write", json_integer((json_int_t)shape_bytes(cap)));
    return count ? json_incref(rules) : NULL;
}

static bool covers(const json_t *patterns, const char *wanted)
{
    AUTO_BUF struct buf inner = {0};
    spell(wanted, &inner);
    for (size_t i = 0; i < json_array_size(patterns); i++) {
        AUTO_BUF struct buf outer = {0};
        if (path_pattern_contains(spell(list_text(patterns, i), &outer), buf_str(&inner)))
            return true;
    }
    return false;
}

static int check_patterns(const json_t *most, const json_t *rules, enum drive_access access,
                          struct err *e)
{
    const json_t *allowed = patterns_of(most, access), *wanted = patterns_of(rules, access);
    for (size_t i = 0; i < json_array_size(wanted); i++) {
        if (covers(allowed, list_text(wanted, i)))
            continue;
        AUTO_FREE char *what =
            mem_format("drive.%s %.300s", drive_access_name(access), list_text(wanted, i));
        AUTO_BUF struct buf fix = {.max = KIB(16)};
        buf_printf(&fix, "%s", json_array_size(allowed) ? "Stay within " : "Leave it out");
        list_summarise(&fix, allowed);
        return ceiling_refuse(what, buf_str(&fix), e);
    }
    return 0;
}

static uint64_t cap_of(const json_t *rules, uint64_t fallback)
{
    const json_t *cap = json_object_get(rules, "max_write");
    return cap ? shape_bytes(cap) : fallback;
}

int drive_apply_ceiling(const json_t *ceiling, json_t *revision, struct err *e)
{
    const json_t *most = json_object_get(ceiling, "drive");
    json_t *rules = json_object_get(revision, "drive");
    if (check_patterns(most, rules, DRIVE_READ, e) < 0 ||
        check_patterns(most, rules, DRIVE_WRITE, e) < 0)
        return -1;
    uint64_t limit = cap_of(most, UINT64_MAX);
    if (cap_of(rules, 0) > limit) {
        AUTO_FREE char *what = mem_format("drive.max_write %s", units_size(cap_of(rules, 0)).text);
        AUTO_FREE char *fix = mem_format("Ask for at most %s", units_size(limit).text);
        return ceiling_refuse(what, fix, e);
    }
    if (rules && cap_of(rules, DRIVE_DEFAULT_MAX_WRITE) > limit)
        json_object_set_new(rules, "max_write", json_integer((json_int_t)limit));
    return 0;
}

bool drive_principal_may(const json_t *manifest, const char *principal, enum drive_access access,
                         const char *path)
{
    const json_t *ceiling = ceiling_of_principal(manifest, principal);
    return !ceiling || drive_allows(json_object_get(ceiling, "drive"), access, path);
}

uint64_t drive_max_write(const json_t *rules, const json_t *manifest, const char *principal)
{
    const json_t *own = json_object_get(ceiling_of_principal(manifest, principal), "drive");
    return min_u64(cap_of(rules, DRIVE_DEFAULT_MAX_WRITE), cap_of(own, UINT64_MAX));
}
