#include "daemon/api/daytona/session.h"

#include "daemon/api/daytona/daytona.h"

#include <inttypes.h>
#include <stdio.h>

/* Each is followed by the shell's number; then comes the session's name, or its process's id. */
#define SESSION_TAG "daytona-session "
#define COMMAND_TAG "daytona-command "

enum { MOST_SESSIONS = 64 };

static bool read_tag(const struct process *p, const char *kind, uint64_t *shell, struct slice *rest)
{
    struct slice number;
    *rest = json_slice(p->tag);
    return slice_skip(rest, kind) && slice_split(rest, ' ', &number) &&
           slice_to_u64(number, shell) && *shell < MOST_SESSIONS;
}

bool session_read(const struct process *p, struct session *out, struct slice *name)
{
    if (p->killed || !read_tag(p, SESSION_TAG, &out->shell, name))
        return false;
    out->process = p->id;
    snprintf(out->command_tag, sizeof out->command_tag, COMMAND_TAG "%" PRIu64 " %" PRIu32,
             out->shell, p->id);
    return true;
}

int session_find(const struct box *box, const char *wanted, struct session *out, struct err *e)
{
    if (box_check_running(box, e) < 0)
        return -1;
    const struct process *p;
    struct slice name;
    LIST_FOREACH (p, &box->processes, link)
        if (session_read(p, out, &name) && slice_equals(name, wanted))
            return 0;
    err_set(e, &ERR_NO_PROCESS, "there is no session '%.100s'", wanted);
    err_remedy(e, "Create it first. Sessions end when their sandbox stops.");
    return -1;
}

/* A command that still runs would save its state over the next session's. */
static int find_free_shell(const struct box *box, uint64_t *out, struct err *e)
{
    bool is_taken[MOST_SESSIONS] = {false};
    const struct process *p;
    struct slice rest;
    LIST_FOREACH (p, &box->processes, link)
        if (read_tag(p, SESSION_TAG, out, &rest) || read_tag(p, COMMAND_TAG, out, &rest))
            is_taken[*out] = true;
    for (*out = 0; *out < MOST_SESSIONS; ++*out)
        if (!is_taken[*out])
            return 0;
    err_set(e, &ERR_LIMIT, "a sandbox can have %d sessions at once", MOST_SESSIONS);
    return err_remedy(e, "Delete one first.");
}

/* Takes tag. */
static json_t *command_in(const struct box *box, uint64_t shell, const char *text, json_t *tag)
{
    return json_pack("{s:s,s:o,s:o,s:s*}", "command", text, "shell",
                     json_sprintf("daytona-%" PRIu64, shell), "tag", tag, "user",
                     daytona_user(box));
}

json_t *session_opening(const struct box *box, const char *name, struct err *e)
{
    uint64_t shell;
    if (session_find(box, name, &(struct session){0}, e) == 0) {
        err_set(e, &ERR_CONFLICT, "the session '%.100s' already exists", name);
        err_remedy(e, "Use it, or delete it first.");
        return NULL;
    }
    if (find_free_shell(box, &shell, e) < 0)
        return NULL;
    json_t *command = command_in(box, shell, "read -r _",
                                 json_sprintf(SESSION_TAG "%" PRIu64 " %s", shell, name));
    json_object_update_new(command, json_pack("{s:b,s:b}", "stdin", true, "fresh_shell", true));
    return command;
}

json_t *session_command(const struct box *box, const struct session *session, const char *text)
{
    return command_in(box, session->shell, text, json_string(session->command_tag));
}
