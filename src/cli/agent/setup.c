#include "cli/agent/setup.h"

#include "base/text.h"
#include "cli/agent/catalogue.h"
#include "cli/agent/program.h"
#include "cli/agent/rows.h"
#include "cli/fields.h"
#include "cli/new_process.h"
#include "cli/path.h"
#include "policy/ceiling.h"
#include "policy/profile.h"
#include "policy/shape.h"
#include "wire/guest.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The nearest work tree, or else the working directory. Dotfiles make no project of a home, and
 * another user's /tmp/.git none of /tmp. */
static char *find_repository(struct err *e)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    struct stat own, git;
    if (!here || stat(here, &own) < 0) {
        err_file(e, "cannot find the working directory");
        return NULL;
    }
    AUTO_FREE char *home = getenv("HOME") ? realpath(getenv("HOME"), NULL) : NULL;
    AUTO_FREE char *top = mem_strdup(here);
    for (; *top && !(home && strcmp(top, home) == 0); *strrchr(top, '/') = '\0') {
        AUTO_FREE char *mark = path_join(top, slice_str(".git"));
        if (lstat(mark, &git) == 0 && git.st_uid == own.st_uid)
            return mem_strdup(top);
    }
    return mem_strdup(here);
}

static void add_default(struct args *args, enum option_id id, const char *text)
{
    if (!args_has(args, id))
        args->options[args->option_count++] = (struct given_option){.id = id, .text = text};
}

static int add_defaults(struct setup *s, const struct args *given, struct err *e)
{
    s->args = *given;
    s->args.options = mem_resize(NULL, given->option_count + 2, sizeof *given->options);
    for (size_t i = 0; i < given->option_count; i++)
        s->args.options[i] = given->options[i];
    if (!args_has(given, OPT_PROJECT) && !(s->repository = find_repository(e)))
        return -1;
    add_default(&s->args, OPT_PROJECT, s->repository);
    if (!args_has(given, OPT_IMAGE) || strcmp(args_text(given, OPT_IMAGE), "host") == 0)
        add_default(&s->args, OPT_TOOLCHAIN, "auto");
    return 0;
}

/* A row chooses which keys go where. */
static int check_rows_are_out_of_reach(const struct new_box *plan, struct err *e)
{
    AUTO_FREE char *path = catalogue_path(e);
    const struct grant *grant = path ? grants_steering(&plan->grants, path) : NULL;
    if (!grant)
        return path ? 0 : -1;
    err_set(e, &ERR_FORBIDDEN, "the box could change %s through %s", path, grant->place.target);
    return err_remedy(e, "Keep that file in HUTCH_HOME itself, or make the mount read-only.");
}

static void wish_for_memory(struct setup *s, const json_t *profile)
{
    json_t *limits = field_object(s->plan.request, "limits");
    const json_t *ceiling = json_object_get(ceiling_of(s->plan.policy.manifest), "limits");
    uint64_t wish = shape_bytes(json_object_get(s->row, "memory"));
    if (!wish || json_object_get(limits, "memory") ||
        json_object_get(json_object_get(profile, "limits"), "memory"))
        return;
    if (json_object_get(ceiling, "memory"))
        wish = min_u64(wish, shape_bytes(json_object_get(ceiling, "memory")));
    json_object_set_new(limits, "memory", json_integer((json_int_t)wish));
    s->plan.memory_may_give_way = true;
}

static void add_variables(struct setup *s)
{
    AUTO_JSON json_t *ours = json_object();
    const char *name;
    size_t i;
    const json_t *item;
    json_object_foreach (json_object_get(s->row, "env"), name, item)
        json_object_set_new(ours, name, rows_expand(json_string_value(item), s->values));
    AUTO_JSON json_t *passed = json_pack("[s]", "COLORTERM");
    json_array_extend(passed, json_object_get(s->row, "pass"));
    json_array_foreach (passed, i, item) {
        const char *value = getenv(json_string_value(item));
        if (value)
            json_object_set_new(ours, json_string_value(item), json_exact(slice_str(value)));
    }
    json_object_update_missing(field_object(s->plan.request, "env"), ours);
}

static int amend(struct new_box *plan, void *setup, struct err *e)
{
    struct setup *s = setup;
    const struct local_policy *p = &plan->policy;
    const struct policy_inputs inputs = {p->manifest, p->file, .profile = p->profile};
    AUTO_JSON json_t *profile = profile_resolve(&inputs, e);
    if (!profile || check_rows_are_out_of_reach(plan, e) < 0)
        return -1;
    const char *image = json_text_at(ceiling_of(p->manifest), "image", "host");
    image = json_text_at(plan->request, "image", json_text_at(profile, "image", image));
    s->program = program_add(s->row, strcmp(image, "host") == 0, plan, e);
    if (!s->program || login_add(s->conn, s->row, profile, plan, &s->login, e) < 0)
        return -1;
    s->values = json_pack("{s:s,s:s,s:s}", "url", s->login.endpoint.url, "secret", s->login.secret,
                          "placeholder", policy_placeholder(s->login.secret).text);
    add_variables(s);
    wish_for_memory(s, profile);
    json_t *labels = field_object(plan->request, "labels");
    if (!json_object_get(labels, "agent"))
        json_object_set_new(labels, "agent", json_string(s->name));
    return 0;
}

/* Where the caller is within the project. */
static void set_directory(struct setup *s)
{
    const char *top = s->plan.project.directory;
    AUTO_FREE char *here = getcwd(NULL, 0);
    if (args_has(&s->args, OPT_CWD) || !here || !text_path_is_within(here, top))
        return;
    AUTO_FREE char *inside = mem_format(GUEST_PROJECT_DIR "%s", here + strlen(top));
    json_object_set_new(s->command, "cwd", json_exact(slice_str(inside)));
}

static void make_command(struct setup *s)
{
    bool tty = args_has(&s->args, OPT_TTY) ||
               (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && !args_has(&s->args, OPT_JSON));
    s->command = new_process_request_for(&s->args, s->args.argv, tty);
    json_t *argv = json_object_get(s->command, "argv");
    json_array_insert_new(argv, 0, json_exact(slice_str(s->program)));
    size_t i;
    const json_t *word;
    json_array_foreach (json_object_get(s->row, "args"), i, word)
        json_array_insert_new(argv, i + 1, rows_expand(json_string_value(word), s->values));
    set_directory(s);
}

int setup_prepare(struct setup *s, const struct args *args, struct err *e)
{
    s->plan.policy.default_ttl_seconds = NEW_BOX_ATTENDED_TTL_SECONDS;
    s->plan.amend = amend;
    s->plan.context = s;
    if (add_defaults(s, args, e) < 0 || new_box_prepare(&s->args, &s->plan, e) < 0)
        return -1;
    json_object_set_new(s->plan.request, "ephemeral", json_true());
    make_command(s);
    return 0;
}

void setup_free(struct setup *s)
{
    new_box_free(&s->plan);
    login_file_free(&s->login.file);
    json_decref(s->values);
    json_decref(s->command);
    free(s->args.options);
    free(s->repository);
    free(s->program);
}
