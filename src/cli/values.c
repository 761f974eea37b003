#include "cli/values.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"
#include "base/units.h"
#include "policy/compile.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_NAME = 63, LONGEST_TEXT = 255, LONGEST_LABEL_VALUE = 1024 };

static int refuse(const char *what, const char *text, const char *expected, const char *remedy,
                  struct err *e)
{
    err_set(e, &ERR_INVALID, "%s: '%.100s' is not %s", what, text, expected);
    return err_remedy(e, "%s", remedy);
}

static bool is_short_text(struct slice s)
{
    return s.len > 0 && s.len <= LONGEST_TEXT && text_is_utf8(s);
}

int value_bytes(const char *what, const char *text, uint64_t *number, struct err *e)
{
    (void)number;
    if (*text)
        return 0;
    err_set(e, &ERR_INVALID, "%s is empty", what);
    return err_remedy(e, "Give it a value; a shell variable may be unset.");
}

int value_text(const char *what, const char *text, uint64_t *number, struct err *e)
{
    (void)number;
    if (is_short_text(slice_str(text)))
        return 0;
    return refuse(what, text, "usable", "Give 1 to 255 bytes of UTF-8.", e);
}

int value_name(const char *what, const char *text, uint64_t *number, struct err *e)
{
    (void)number;
    bool valid = isalnum((unsigned char)*text) && strlen(text) <= LONGEST_NAME;
    for (const char *c = text; valid && *c; c++)
        valid = isalnum((unsigned char)*c) || strchr("_.-", *c);
    if (valid)
        return 0;
    return refuse(
        what, text, "a name",
        "Use up to 63 letters, digits, '_', '.' and '-', and begin with a letter or digit.", e);
}

int value_label(const char *what, const char *text, uint64_t *number, struct err *e)
{
    (void)number;
    struct slice value = slice_str(text), key;
    if (slice_split(&value, '=', &key) && is_short_text(key) && value.len <= LONGEST_LABEL_VALUE &&
        text_is_utf8(value))
        return 0;
    return refuse(what, text, "a label",
                  "Write KEY=VALUE in UTF-8, with at most 255 and 1024 bytes.", e);
}

int value_selector(const char *what, const char *text, uint64_t *number, struct err *e)
{
    return (strchr(text, '=') ? value_label : value_text)(what, text, number, e);
}

const char *value_of_variable(const char *name)
{
    AUTO_FREE char *stand_in = mem_format("HUTCH_VALUE_%s", name);
    const char *value = getenv(stand_in);
    return value ? value : getenv(name);
}

int value_variable(const char *what, const char *text, uint64_t *number, struct err *e)
{
    (void)number;
    struct slice value = slice_str(text), key;
    bool has_value = slice_split(&value, '=', &key);
    if (key.len == 0 || !text_is_utf8(key)) {
        err_set(e, &ERR_INVALID, "%s needs a variable's name, in UTF-8", what);
        return err_remedy(e, "Write KEY=VALUE, or KEY to copy your own.");
    }
    if (has_value || value_of_variable(text))
        return 0;
    return refuse(what, text, "set in your environment", "Export it, or write KEY=VALUE.", e);
}

int value_count(const char *what, const char *text, uint64_t *number, struct err *e)
{
    if (slice_to_u64(slice_str(text), number) && *number <= INT64_MAX)
        return 0;
    return refuse(what, text, "a whole number", "Write digits only, such as 256.", e);
}

int value_millicpus(const char *what, const char *text, uint64_t *number, struct err *e)
{
    char *end;
    double cpus = strtod(text, &end);
    if (*end || text[strspn(text, "0123456789.")] || cpus < 0.01 || cpus > 1024)
        return refuse(what, text, "a number of CPUs", "Give one from 0.01 to 1024, such as 2.", e);
    *number = (uint64_t)(cpus * 2000 + 1) / 2;
    return 0;
}

int value_size(const char *what, const char *text, uint64_t *number, struct err *e)
{
    return units_parse_size(what, text, number, e);
}

int value_duration(const char *what, const char *text, uint64_t *number, struct err *e)
{
    int64_t ms;
    if (units_parse_duration(what, text, &ms, e) < 0)
        return -1;
    if (ms <= 0 || ms > DAYS(365))
        return refuse(what, text, "in range", "Give a duration from 1ms to 365d.", e);
    *number = (uint64_t)ms;
    return 0;
}

int value_signal(const char *what, const char *text, uint64_t *number, struct err *e)
{
    int signal_number;
    if (units_parse_signal(what, text, &signal_number, e) < 0)
        return -1;
    *number = (uint64_t)signal_number;
    return 0;
}

/* What follows the secret's name that text starts with; NULL if it starts with none. */
static const char *after_secret_name(const char *text)
{
    size_t len = 0;
    while (isalnum((unsigned char)text[len]) || text[len] == '_')
        len++;
    return len && len <= POLICY_MAX_SECRET_NAME && !isdigit((unsigned char)*text) ? text + len
                                                                                  : NULL;
}

int value_secret_name(const char *what, const char *text, uint64_t *number, struct err *e)
{
    (void)number;
    const char *rest = after_secret_name(text);
    if (rest && !*rest)
        return 0;
    err_set(e, &ERR_INVALID, "%s takes a secret's name, and never its value", what);
    return err_remedy(e, "Give a name like a variable's: up to %d letters, digits and '_'.",
                      POLICY_MAX_SECRET_NAME);
}

int value_secret(const char *what, const char *text, uint64_t *number, struct err *e)
{
    (void)number;
    const char *rest = after_secret_name(text);
    if (rest && *rest == '@' && rest[1] && !strpbrk(rest + 1, "@="))
        return 0;
    err_set(e, &ERR_INVALID, "%s takes NAME@HOST[:PORT], and never a value", what);
    return err_remedy(e,
                      "Export the value as NAME, or store it with `hutch secret set NAME`; then "
                      "write %s NAME@HOST.",
                      what);
}

int value_secret_or_name(const char *what, const char *text, uint64_t *number, struct err *e)
{
    return (strchr(text, '@') ? value_secret : value_secret_name)(what, text, number, e);
}
