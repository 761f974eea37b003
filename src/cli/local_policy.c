#include "cli/local_policy.h"

#include "base/fd.h"
#include "base/mem.h"
#include "cli/daemon.h"
#include "cli/fields.h"
#include "cli/input.h"
#include "cli/mirrors/mirrors.h"
#include "cli/path.h"
#include "policy/document.h"

#include <stdlib.h>

int local_policy_read_manifest(struct local_policy *p, struct err *e)
{
    const struct home *home = daemon_home(e);
    AUTO_FD int fd = -1;
    if (!home || home_open_manifest(home, &fd, e) < 0)
        return -1;
    if (fd < 0)
        return 0;
    p->manifest_path = path_join(home->path, slice_str(HOME_MANIFEST));
    AUTO_BUF struct buf text = {.max = POLICY_MAX_SIZE};
    if (input_read(fd, p->manifest_path, &text, e) < 0)
        return -1;
    p->manifest = policy_parse(buf_slice(&text), p->manifest_path, DOCUMENT_MANIFEST, e);
    return p->manifest ? 0 : -1;
}

int local_policy_read_file(struct local_policy *p, const char *path, struct err *e)
{
    p->file_path = path;
    p->file_text.max = POLICY_MAX_SIZE;
    if (input_read_file(path, &p->file_text, e) < 0)
        return -1;
    p->file = policy_parse(buf_slice(&p->file_text), path, DOCUMENT_POLICY, e);
    return p->file ? 0 : -1;
}

int local_policy_read(struct local_policy *p, const struct args *args, struct err *e)
{
    p->profile = args_text(args, OPT_PROFILE);
    p->allow = args_array(args, OPT_ALLOW);
    p->secrets = args_array(args, OPT_SECRET);
    if (args_count(args, OPT_POLICY) > 1) {
        err_set(e, &ERR_USAGE, "--policy is given more than once");
        return err_remedy(e, "Keep the profiles in one file; one can `extends` another.");
    }
    if (local_policy_read_manifest(p, e) < 0)
        return -1;
    const char *path = args_text(args, OPT_POLICY);
    return path ? local_policy_read_file(p, path, e) : 0;
}

bool local_policy_is_empty(const struct local_policy *p)
{
    return !p->manifest && !p->file && !p->profile && !p->allow && !p->secrets;
}

static struct policy_inputs inputs_of(const struct local_policy *p)
{
    return (struct policy_inputs){.manifest = p->manifest,
                                  .file = p->file,
                                  .profile = p->profile,
                                  .box = p->box,
                                  .allow = p->allow,
                                  .secrets = p->secrets,
                                  .mirrors = p->mirrors,
                                  .default_ttl_seconds = p->default_ttl_seconds};
}

int local_policy_find_mirrors(struct local_policy *p, struct err *e)
{
    const struct policy_inputs inputs = inputs_of(p);
    AUTO_JSON json_t *presets = policy_presets_wanted(&inputs, e);
    if (!presets)
        return -1;
    if (json_array_size(presets) == 0)
        return 0;
    p->mirrors = mirrors_find(presets, e);
    return p->mirrors ? 0 : -1;
}

int local_policy_compile(struct local_policy *p, const json_t *box, struct err *e)
{
    p->box = box;
    if (local_policy_find_mirrors(p, e) < 0)
        return -1;
    const struct policy_inputs inputs = inputs_of(p);
    p->revision = policy_compile(&inputs, e);
    return p->revision ? 0 : -1;
}

void local_policy_put(const struct local_policy *p, json_t *request)
{
    if (p->file)
        json_object_set_new(request, "policy",
                            json_pack("{s:o,s:o}", "text", json_lossy(buf_slice(&p->file_text)),
                                      "name", json_lossy(path_name(p->file_path))));
    json_object_update_new(request, json_pack("{s:O*,s:O*,s:O*}", "allow", p->allow, "secrets",
                                              p->secrets, "mirrors", p->mirrors));
}

static const json_t *source_in(const json_t *holder, const char *secret)
{
    return json_object_get(json_object_get(json_object_get(holder, "secrets"), secret), "from");
}

static bool names_path(const json_t *from, const char *path)
{
    static const char *const commands[] = {"command", "revoke"};
    for (size_t i = 0; i < ARRAY_LEN(commands); i++) {
        const json_t *program = json_array_get(json_object_get(from, commands[i]), 0);
        if (json_is_string(program) && slice_equals(slice_str(path), json_string_value(program)))
            return true;
    }
    return field_is(from, "file", path);
}

static bool file_names_path(const struct local_policy *p, const char *secret, const char *path)
{
    const char *name;
    json_t *profile;
    json_object_foreach (json_object_get(p->file, "profiles"), name, profile)
        if (names_path(source_in(profile, secret), path))
            return true;
    return false;
}

char *local_policy_path(const struct local_policy *p, const char *secret, const char *path)
{
    if (*path == '/')
        return mem_strdup(path);
    const char *user_home = getenv("HOME");
    if (path[0] == '~' && path[1] == '/' && user_home && *user_home == '/')
        return path_join(user_home, slice_str(path + 2));
    if (!file_names_path(p, secret, path))
        return path_join(daemon_home(&(struct err){0})->path, slice_str(path));
    AUTO_FREE char *parent = path_parent(p->file_path);
    AUTO_FREE char *absolute = realpath(parent, NULL);
    return path_join(absolute ? absolute : parent, slice_str(path));
}

void local_policy_free(struct local_policy *p)
{
    json_t *owned[] = {p->manifest, p->file, p->allow, p->secrets, p->mirrors, p->revision};
    for (size_t i = 0; i < ARRAY_LEN(owned); i++)
        json_decref(owned[i]);
    buf_free(&p->file_text);
    free(p->manifest_path);
}
