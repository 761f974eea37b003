/* A box's commands and file calls, as the arguments of tools. */
#include "daemon/core/broker/broker.h"

static json_t *given(const json_t *command, const char *key)
{
    json_t *value = json_object_get(command, key);
    return json_is_null(value) ? NULL : value;
}

/* Variables are named but not shown, since they may hold secrets. */
json_t *own_call_describe_command(const json_t *command)
{
    json_t *argv = given(command, "argv"), *input = given(command, "stdin");
    AUTO_JSON json_t *rest = json_copy(argv), *names = json_array();
    json_array_remove(rest, 0);
    const char *name;
    const json_t *value;
    json_object_foreach (given(command, "env"), name, value)
        json_array_append_new(names, json_string(name));
    return json_pack("{s:O*,s:O*,s:O*,s:O*,s:O*,s:O*,s:O*}", "program", json_array_get(argv, 0),
                     "args", json_array_size(rest) ? rest : NULL, "command",
                     given(command, "command"), "user", given(command, "user"), "cwd",
                     given(command, "cwd"), "env", json_array_size(names) ? names : NULL, "stdin",
                     given(command, "tty")  ? json_true()
                     : json_is_false(input) ? NULL
                                            : input);
}

json_t *own_call_describe_file(const char *operation, const char *path, const char *to,
                               const char *user)
{
    json_t *from = json_exact(slice_str(path ? path : ""));
    /* A move changes both places, so a constraint on `path` must hold for each. */
    return json_pack("{s:s,s:o,s:o*}", "operation", operation, "path",
                     to ? json_pack("[o,o]", from, json_exact(slice_str(to))) : from, "user",
                     user ? json_lossy(slice_str(user)) : NULL);
}
