#include "daemon/furnish/setup.h"

#include "base/mem.h"
#include "base/text.h"

#include <string.h>

enum { MAX_VALUE = 2048 };

void setup_refuse(struct setup *s, const char *member)
{
    if (!s->failed) {
        err_set(s->e, &ERR_INVALID,
                "mirrors.%s: %s is missing, is too long, or has a character that is not allowed",
                s->preset, member);
        err_remedy(s->e, "Correct that setting of your package manager; see docs/packages.md.");
    }
    s->failed = true;
}

const char *setup_checked(struct setup *s, const char *member, const char *text, size_t len,
                          const char *characters)
{
    if (len && len <= MAX_VALUE && strspn(text, characters) == len)
        return text;
    setup_refuse(s, member);
    return "";
}

const char *setup_plain(struct setup *s, const char *member, const json_t *value,
                        const char *characters)
{
    return setup_checked(s, member, json_string_value(value), json_string_length(value),
                         characters);
}

const char *setup_url(struct setup *s, const char *member, const json_t *value)
{
    const char *text = setup_plain(s, member, value, URL_CHARACTERS);
    bool is_web = text_starts_with(text, "http://") || text_starts_with(text, "https://");
    const char *host = is_web ? strchr(text, '/') + 2 : text;
    if (!is_web || host[strcspn(host, "@/")] == '@')
        setup_refuse(s, member);
    return host == text ? "http://" : text;
}

const char *setup_url_at(struct setup *s, const json_t *object, const char *member)
{
    return setup_url(s, member, json_object_get(object, member));
}

void setup_put_optional(struct setup *s, const char *prefix, const json_t *object,
                        const char *member, const char *characters)
{
    const json_t *value = json_object_get(object, member);
    if (value)
        buf_printf(&s->text, "%s%s\n", prefix, setup_plain(s, member, value, characters));
}

json_t *setup_collection(struct setup *s, const char *member, json_type type)
{
    json_t *value = json_object_get(s->mirror, member);
    if (value && json_typeof(value) != type)
        setup_refuse(s, member);
    return value;
}

void setup_add(struct setup *s, const char *path, struct slice content)
{
    s->failed = s->failed || furnishing_add(s->out, path, content, s->e) < 0;
}

void setup_finish(struct setup *s, const char *path)
{
    buf_printf(&s->text, OWN_END "\n");
    if (s->text.overflowed)
        setup_refuse(s, "its list");
    AUTO_FREE char *users = mem_format(FURNISH_USER_HOME "/%s", path);
    AUTO_FREE char *roots = mem_format("/root/%s", path);
    if (path[0] != '/' && !s->out->only_home)
        setup_add(s, roots, buf_slice(&s->text));
    setup_add(s, path[0] == '/' ? path : users, buf_slice(&s->text));
    buf_consume(&s->text, s->text.len);
    buf_printf(&s->text, SETUP_HEADING);
}
