#include "daemon/core/image_use.h"

#include "base/mem.h"
#include "base/text.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <string.h>

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static const json_t *config_member(const json_t *image, const char *name)
{
    return json_object_get(json_object_get(image, "config"), name);
}

static const char *config_text(const json_t *image, const char *name)
{
    return json_text_at(json_object_get(image, "config"), name, "");
}

static const char *value_of(const char *entry, const char *name)
{
    size_t len = strlen(name);
    return entry && strncmp(entry, name, len) == 0 && entry[len] == '=' ? entry + len + 1 : NULL;
}

const char *image_use_variable(const json_t *image, const char *name)
{
    const json_t *env = config_member(image, "Env");
    const char *value = NULL;
    for (size_t i = json_array_size(env); !value && i-- > 0;)
        value = value_of(json_string_value(json_array_get(env, i)), name);
    return value;
}

/* Our sudo goes before the system's, which could not work, and after the image's additions. */
static void put_path(const char *path, struct buf *out)
{
    AUTO_BUF struct buf entry = {.max = strlen(path) + 64};
    buf_printf(&entry, "PATH=");
    struct slice rest = slice_str(path);
    while (rest.len) {
        struct slice after = rest, directory;
        slice_split(&after, ':', &directory);
        AUTO_FREE char *name = slice_dup(directory);
        if (text_list_has(slice_str(SYSTEM_PATH), ':', name))
            break;
        buf_printf(&entry, "%s:", name);
        rest = after;
    }
    buf_printf(&entry, GUEST_RUNTIME_DIR "/bin%s", rest.len ? ":" : "");
    buf_append(&entry, rest.ptr, rest.len);
    msg_put(out, GF_ENV, buf_slice(&entry));
}

static void put_variables(const json_t *image, struct buf *out)
{
    const json_t *env = config_member(image, "Env");
    for (size_t i = 0; i < json_array_size(env); i++) {
        const char *entry = json_string_value(json_array_get(env, i));
        /* The guest would refuse every command for one that is not NAME=VALUE. */
        if (!entry || entry[0] == '=' || !strchr(entry, '='))
            continue;
        if (value_of(entry, "PATH"))
            put_path(value_of(entry, "PATH"), out);
        else if (value_of(entry, "HOME") || value_of(entry, "USER") || value_of(entry, "LOGNAME"))
            msg_put_str(out, GF_USER_ENV, entry);
        else
            msg_put_str(out, GF_ENV, entry);
    }
}

void image_use_put_settings(const json_t *image, bool has_project, struct buf *out)
{
    const char *wanted = has_project ? "" : config_text(image, "WorkingDir");
    AUTO_FREE char *cwd =
        mem_format("%s%s", *wanted == '/' ? "" : "/", *wanted ? wanted : "workspace");
    msg_put_str(out, GF_CWD, cwd);
    if (!image)
        return;
    const char *user = config_text(image, "User");
    bool on_host = json_is_true(json_object_get(image, "on_host"));
    /* What is built on `host` and names no user has the host image's. */
    if (*user || !on_host)
        msg_put_str(out, GF_IMAGE_USER, user);
    put_variables(image, out);
}

json_t *image_use_main(const json_t *image, bool root, const json_t *given, struct err *e)
{
    const json_t *wanted = json_object_get(given, "entrypoint");
    if (!wanted)
        return json_incref((json_t *)given);
    const json_t *arguments = json_object_get(given, "argv");
    if (!json_is_boolean(wanted) || (arguments && !json_is_array(arguments))) {
        err_set(e, &ERR_INVALID, "main.entrypoint must be true or false, and main.argv an array");
        return NULL;
    }
    AUTO_JSON json_t *command = json_copy((json_t *)given);
    json_object_del(command, "entrypoint");
    if (json_is_false(wanted))
        return json_incref(command);
    if (json_is_true(json_object_get(image, "is_reference"))) {
        err_set(e, &ERR_UNSUPPORTED,
                "--entrypoint cannot be had: a cluster does not say what it is");
        err_remedy(e, "Give the command after `--`.");
        return NULL;
    }
    json_t *argv = json_array();
    json_array_extend(argv, (json_t *)config_member(image, "Entrypoint"));
    json_array_extend(
        argv, (json_t *)(json_array_size(arguments) ? arguments : config_member(image, "Cmd")));
    json_object_set_new(command, "argv", argv);
    if (!json_array_size(argv)) {
        err_set(e, &ERR_INVALID, "the image has neither an ENTRYPOINT nor a CMD");
        err_remedy(e, "Give a command after `--` instead of --entrypoint.");
        return NULL;
    }
    /* It was written to be run by root. */
    if (root && !*config_text(image, "User") && !json_object_get(command, "user"))
        json_object_set_new(command, "user", json_string("0"));
    return json_incref(command);
}
