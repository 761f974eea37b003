#include "daemon/core/door/environment.h"

#include "base/mem.h"
#include "policy/compile.h"

#include <stdio.h>
#include <string.h>

/* A shorter value could be part of another by chance, so it counts only as the whole of one. */
enum { SHORTEST_SOUGHT = 8, MAX_SHELLS = 256 };

static const char *find_secret(json_t *values, struct slice text)
{
    const char *name;
    const json_t *held;
    json_object_foreach (values, name, held) {
        const char *value = json_text_at(held, "value", "");
        if (strlen(value) < SHORTEST_SOUGHT
                ? slice_equals(text, value)
                : memmem(text.ptr, text.len, value, strlen(value)) != NULL)
            return name;
    }
    return NULL;
}

int environment_check(const struct grants *grants, struct slice fields, struct err *e)
{
    if (!json_object_size(grants->secrets) || !msg_has(fields, GF_ENV))
        return 0;
    AUTO_JSON json_t *values = grants_values(grants);
    for (struct slice text, variable; msg_next(&fields, GF_ENV, &text);) {
        slice_split(&text, '=', &variable);
        const char *secret = find_secret(values, text);
        if (!secret)
            continue;
        err_set(e, &ERR_INVALID,
                "the variable %.*s would put the value of the secret %s in the box",
                (int)min_u64(variable.len, 100), variable.ptr, secret);
        return err_remedy(e, "Leave it out: in the box, $%s is a placeholder that works as well.",
                          secret);
    }
    return 0;
}

int environment_check_names(const struct grants *grants, const json_t *own_env, struct err *e)
{
    const char *name;
    const json_t *entry;
    json_object_foreach (grants->secrets, name, entry) {
        if (json_object_get(own_env, name)) {
            err_set(e, &ERR_INVALID, "%s is both a secret and a variable of the box", name);
            return err_remedy(e, "Make the box without that variable: hutch sets it to a "
                                 "placeholder.");
        }
    }
    return 0;
}

int environment_check_request(const struct grants *grants, const struct box_request *request,
                              struct err *e)
{
    if (environment_check(grants, buf_slice(&request->guest_settings), e) < 0 ||
        environment_check(grants, buf_slice(&request->main.fields), e) < 0)
        return -1;
    return environment_check_names(grants, request->own_env, e);
}

static void put_variable(struct buf *fields, const char *name, const char *value)
{
    AUTO_FREE char *entry = mem_format("%s=%s", name, value);
    msg_put_str(fields, GF_ENV, entry);
}

static void put_variables(const struct door *door, struct buf *fields)
{
    const char *name;
    const json_t *value;
    json_object_foreach (door->grants.env, name, value)
        if (!json_object_get(door->own_env, name))
            put_variable(fields, name, json_string_value(value));
    /* The gate attaches a mirror's credential unasked. */
    json_object_foreach (door->grants.sources, name, value)
        if (strcmp(json_string_value(value), "mirror") != 0)
            put_variable(fields, name, policy_placeholder(name).text);
}

int environment_add(struct door *door, const struct command *command, struct buf *fields,
                    struct shell_note *note, struct err *e)
{
    struct slice own = buf_slice(&command->fields), shell = msg_get(own, GF_SHELL);
    if (environment_check(&door->grants, own, e) < 0)
        return -1;
    *note = (struct shell_note){.env_version = door->env_version};
    if (shell.len)
        snprintf(note->key, sizeof note->key, "%.*s %s", (int)shell.len, shell.ptr,
                 command->user ? json_string_value(command->user) : "");
    if (msg_has(own, GF_FRESH))
        json_object_del(door->shells, note->key);
    /* A shell that has them keeps them, and with them whatever its user has made of them. */
    if ((uint64_t)json_integer_at(door->shells, note->key) != door->env_version)
        put_variables(door, fields);
    buf_append(fields, own.ptr, own.len);
    if (fields->overflowed)
        return err_set(e, &ERR_TOO_LARGE, "a command and its environment can be at most 256 KiB");
    return 0;
}

void environment_note_shell(struct door *door, const struct shell_note *note)
{
    if (!*note->key)
        return;
    if (json_object_size(door->shells) >= MAX_SHELLS)
        json_object_clear(door->shells);
    json_object_set_new(door->shells, note->key, json_integer((json_int_t)note->env_version));
}
