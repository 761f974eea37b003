#include "cli/agent/login_file.h"

#include "base/mem.h"
#include "base/text.h"
#include "cli/fields.h"
#include "cli/input.h"
#include "cli/path.h"
#include "cli/secrets.h"
#include "cli/variable.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* As seconds it is in the year 5138, and as milliseconds in 1973. */
static const double LEAST_MILLISECONDS = 1e11;

static char *locate(const json_t *spec)
{
    const char *path = field_text(spec, "path"), *home = getenv("HOME");
    const char *moved = variable_or(field_text(spec, "directory_variable"), NULL);
    if (moved)
        return path_join(moved, path_name(path));
    return home && *home == '/' ? path_join(home, slice_str(path)) : NULL;
}

/* `names` has dots between the levels. */
static json_t *member(json_t *value, const char *names)
{
    for (struct slice rest = slice_str(names), name; value && rest.len;) {
        slice_split(&rest, '.', &name);
        value = json_object_getn(value, (const char *)name.ptr, name.len);
    }
    return *names ? value : NULL;
}

static int64_t time_of(const json_t *value)
{
    double time = json_number_value(value);
    if (time <= 0 || time > 1e15)
        return 0;
    return (int64_t)(time < LEAST_MILLISECONDS ? time * 1000 : time);
}

static int64_t expiry_of_jwt(struct slice token)
{
    struct slice header, claims;
    if (!slice_split(&token, '.', &header) || !slice_split(&token, '.', &claims))
        return 0;
    AUTO_BUF struct buf standard = {.max = claims.len + 3};
    AUTO_BUF struct buf decoded = {.max = claims.len};
    for (size_t i = 0; i < claims.len || i % 4; i++) {
        uint8_t c = i < claims.len ? claims.ptr[i] : '=';
        buf_append_uint(&standard, 1, c == '-' ? '+' : c == '_' ? '/' : c);
    }
    if (!text_base64_decode(&decoded, buf_slice(&standard)))
        return 0;
    AUTO_JSON json_t *parsed = json_parse(buf_slice(&decoded), &(struct err){0});
    return time_of(json_object_get(parsed, "exp"));
}

int login_file_read(const json_t *spec, struct login_file *out, struct err *e)
{
    out->path = spec ? locate(spec) : NULL;
    if (!out->path || (access(out->path, F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR)))
        return 0;
    AUTO_BUF struct buf text = {.max = MIB(64)};
    if (input_read_file(out->path, &text, e) < 0)
        return -1;
    AUTO_JSON json_t *root = json_parse(buf_slice(&text), e);
    if (!root)
        return err_set(e, &ERR_INVALID, "%s is not JSON", out->path);
    const json_t *value = member(root, field_text(spec, "value"));
    struct slice bytes = json_slice(value);
    if (!bytes.len)
        return 0;
    if (!(out->value = secret_from_bytes(bytes, out->path, e)))
        return -1;
    const json_t *expires = member(root, field_text(spec, "expires"));
    out->expires_ms = expires ? time_of(expires) : expiry_of_jwt(bytes);
    out->env = json_object();
    const char *variable;
    json_object_foreach (json_object_get(spec, "env"), variable, value) {
        json_t *fact = member(root, json_string_value(value));
        if (json_is_string(fact))
            json_object_set(out->env, variable, fact);
    }
    return 0;
}

void login_file_free(struct login_file *file)
{
    free(file->path);
    json_decref(file->value);
    json_decref(file->env);
    *file = (struct login_file){0};
}
