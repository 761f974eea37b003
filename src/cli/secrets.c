#include "cli/secrets.h"

#include "base/mem.h"
#include "base/text.h"
#include "cli/fields.h"
#include "cli/input.h"
#include "cli/values.h"

#include <stdlib.h>
#include <string.h>

json_t *secret_from_bytes(struct slice bytes, const char *origin, struct err *e)
{
    if (bytes.len == 0) {
        err_set(e, &ERR_INVALID, "%s is empty", origin);
        err_remedy(e, "Put the secret's value there.");
    } else if (bytes.len > LAUNCHER_MAX_VALUE || !text_is_utf8(bytes) ||
               memchr(bytes.ptr, '\0', bytes.len)) {
        err_set(e, &ERR_INVALID, "what %s holds cannot be a secret", origin);
        err_remedy(e, "Give at most %d bytes of UTF-8, with no NUL.", LAUNCHER_MAX_VALUE);
    } else {
        return json_lossy(bytes);
    }
    return NULL;
}

static int supply(json_t *request, const char *name, struct slice bytes, const char *origin,
                  struct err *e)
{
    json_t *value = secret_from_bytes(bytes, origin, e);
    if (value)
        json_object_set_new(field_object(request, "secret_values"), name,
                            json_pack("{s:o}", "value", value));
    return value ? 0 : -1;
}

/* Adds one to the request's secret_values. An unset variable adds none: the store may have it. */
static int supply_variable(json_t *request, const char *name, const char *variable, struct err *e)
{
    const char *value = value_of_variable(variable);
    if (value && !*value) {
        err_set(e, &ERR_INVALID, "the variable %s is empty", variable);
        return err_remedy(e, "Put the secret in it, or unset it to use `hutch secret set %s`.",
                          name);
    }
    AUTO_FREE char *origin = mem_format("the variable %s", variable);
    return value ? supply(request, name, slice_str(value), origin, e) : 0;
}

static int supply_file(json_t *request, const char *name, const char *path,
                       const struct grants *grants, struct err *e)
{
    const struct grant *grant = grants_showing(grants, path);
    AUTO_FREE char *real = realpath(path, NULL);
    if (grant || (real && text_path_is_within(real, "/usr"))) {
        err_set(e, &ERR_FORBIDDEN, "the box would see %s, the file of the secret %s, through %s",
                path, name, grant ? grant->place.target : "/usr");
        return err_remedy(e, "Move the file out of there, or use `hutch secret set %s`.", name);
    }
    AUTO_BUF struct buf content = {.max = SECRET_MAX_INPUT};
    if (input_read_file(path, &content, e) < 0)
        return err_remedy(e,
                          "It is the file of the secret %s; a relative path starts at the "
                          "policy file.",
                          name);
    return supply(request, name, text_without_line_end(buf_slice(&content)), path, e);
}

static int refuse_plain_copy(const json_t *request, const char *name, const json_t *from,
                             struct err *e)
{
    const json_t *env = json_object_get(request, "env");
    const char *variable = json_object_get(env, name) ? name : field_text(from, "env");
    if (!json_object_get(env, variable))
        return 0;
    err_set(e, &ERR_USAGE, "--env %s would put the secret %s in the box", variable, name);
    return err_remedy(e, "Leave that --env out: the box gets a placeholder in %s.", name);
}

int secrets_supply(const struct local_policy *p, const struct grants *grants, json_t *request,
                   struct minters *minters, struct err *e)
{
    const char *name;
    json_t *secret;
    json_object_foreach (json_object_get(p->revision, "secrets"), name, secret) {
        const json_t *from = json_object_get(secret, "from");
        int status = refuse_plain_copy(request, name, from, e);
        if (status == 0 && json_object_get(from, "env")) {
            status = supply_variable(request, name, field_text(from, "env"), e);
        } else if (status == 0 && json_object_get(from, "file")) {
            AUTO_FREE char *path = local_policy_path(p, name, field_text(from, "file"));
            status = supply_file(request, name, path, grants, e);
        } else if (status == 0 && json_object_get(from, "command")) {
            status = minters_add(minters, p, name, from, grants, e);
        }
        if (status < 0)
            return -1;
    }
    return 0;
}

int secrets_supply_flags(const struct args *args, json_t *request, struct err *e)
{
    size_t cursor = 0;
    for (const char *text; (text = args_next(args, OPT_SECRET, &cursor));) {
        AUTO_FREE char *name = slice_dup(slice_of(text, strcspn(text, "@")));
        if (supply_variable(request, name, name, e) < 0)
            return -1;
    }
    return 0;
}
