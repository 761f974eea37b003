#include "guest/shell_script.h"

#include "guest/launch.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <ctype.h>
#include <string.h>

_Static_assert(LAUNCH_RESTORE_FD == 8 && LAUNCH_SAVE_FD == 9, "the scripts name these");

/* Restoring complains of variables that are read-only in every bash, which is why its errors are
 * dropped; 7 leads to the real stderr. While the saving descriptor is redirected, the shell keeps
 * it aside as close-on-exec, so programs do not inherit it. bash keeps it above the redirection's
 * source, which is how it gets to 254 rather than 10, where a script may want a file. */
static const char BASH_WRAPPER[] =
    ". /dev/fd/8 7>&2 2>/dev/null; "
    "{ \\command exec 252>&- 253>&-; \\builtin eval \"$__hutch_command\"; } 253>&252; "
    "{ \\builtin set +vx -- \"$?\"; } 2>/dev/null; \\builtin exit \"$@\"";
static const char SH_WRAPPER[] = ". /dev/fd/8 7>&2 2>/dev/null; exec 8<&-; "
                                 "eval \"$__hutch_command\" 9>&-";

/* The command may have left any option, alias or function behind. Tracing stops on the first line,
 * and variables that each bash makes for itself are unset so that they are not saved. */
static const char BASH_SAVE[] =
    "{ \\builtin set +aeuvx; \\builtin trap - DEBUG ERR; } >/dev/null 2>&1\n"
    "[[ -p /dev/fd/253 ]] || { \\command exec 253>&254; } 2>/dev/null\n" /* exit in a function */
    "{ \\builtin pwd; \\builtin printf '\\0'\n"
    "for ((__hutch_i = ${#DIRSTACK[@]} - 1; __hutch_i > 0; __hutch_i--)); do\n"
    "  \\builtin printf 'pushd -n -- %q >/dev/null\\n' \"${DIRSTACK[__hutch_i]}\"; done\n"
    "\\builtin umask -p\n"
    "\\builtin unset -v __hutch_i __hutch_command BASH BASHPID BASH_ALIASES BASH_ARGV0 BASH_CMDS"
    " BASH_COMMAND BASH_EXECUTION_STRING BASH_REMATCH BASH_SUBSHELL BASH_VERSION BASH_XTRACEFD"
    " COMP_WORDBREAKS DIRSTACK EPOCHREALTIME EPOCHSECONDS FUNCNAME GROUPS HISTCMD LINENO"
    " PIPESTATUS POSIXLY_CORRECT PWD RANDOM SECONDS SHLVL SRANDOM\n"
    "\\builtin declare -p; \\builtin declare -f; \\builtin alias -p\n"
    "\\builtin printf '\\0'; } 2>/dev/null >&253";
static const char SH_SAVE[] = "{ set +aeuvx; } 2>/dev/null\n"
                              "{ [ -p /dev/fd/9 ] && { pwd; printf '\\0umask '; umask; "
                              "unset PWD SHLVL; export -p; printf '\\0'; } >&9; } 2>/dev/null";

const char *shell_script_wrapper(bool is_bash)
{
    return is_bash ? BASH_WRAPPER : SH_WRAPPER;
}

static bool split_state(struct slice state, struct slice *cwd, struct slice *commands)
{
    if (!slice_split(&state, '\0', cwd) || !slice_split(&state, '\0', commands) || state.len)
        return false;
    if (cwd->len)
        cwd->len--;
    return true;
}

bool shell_script_state_is_whole(struct slice state)
{
    struct slice cwd, commands;
    return split_state(state, &cwd, &commands);
}

static void put_quoted(struct buf *out, struct slice text)
{
    buf_printf(out, "'");
    for (bool more = true; more;) {
        struct slice plain;
        more = slice_split(&text, '\'', &plain);
        buf_append(out, plain.ptr, plain.len);
        buf_printf(out, more ? "'\\''" : "'");
    }
}

/* Fails for a name that a shell passes on to programs without making it a variable. */
static bool split_variable(struct slice entry, struct slice *name, struct slice *value)
{
    slice_split(&entry, '=', name);
    *value = entry;
    for (size_t i = 0; i < name->len; i++)
        if (!isalpha(name->ptr[i]) && name->ptr[i] != '_' && (i == 0 || !isdigit(name->ptr[i])))
            return false;
    return name->len > 0;
}

static void put_return_to(struct buf *out, struct slice cwd)
{
    buf_printf(out, "cd -- ");
    put_quoted(out, cwd);
    buf_printf(out, " || printf 'hutch: cannot return to %%s; running in %%s\\n' ");
    put_quoted(out, cwd);
    buf_printf(out, " \"$PWD\" >&7\n");
}

/* The state alone says which variables are set. */
static void put_unset_environment(struct buf *out, struct slice launch)
{
    buf_printf(out, "unset -v OLDPWD TERM");
    for (struct slice entry, name, value; msg_next(&launch, LAUNCH_ENV, &entry);)
        if (split_variable(entry, &name, &value) && !slice_equals(name, "PWD"))
            buf_printf(out, " %.*s", (int)name.len, name.ptr);
    buf_printf(out, "\n");
}

/* Swaps the defaults that depend on having a terminal, unless a command has changed them. */
static void put_mode_change(struct buf *out, const char *builtin, bool has_terminal)
{
    struct slice name, value;
    for (const char *const *old = launch_mode_defaults(!has_terminal); *old; old++) {
        split_variable(slice_str(*old), &name, &value);
        buf_printf(out, "case $%.*s in %s) %sunset -v %.*s; esac\n", (int)name.len, name.ptr,
                   value.ptr, builtin, (int)name.len, name.ptr);
    }
    /* bash sets TERM to dumb when it has none. */
    for (const char *const *new = launch_mode_defaults(has_terminal); *new; new ++) {
        split_variable(slice_str(*new), &name, &value);
        buf_printf(out, "case $%.*s in ''|dumb) %sexport %s; esac\n", (int)name.len, name.ptr,
                   builtin, *new);
    }
}

static void put_exports(struct buf *out, const char *builtin, struct slice request)
{
    for (struct slice entry, name, value; msg_next(&request, GF_ENV, &entry);) {
        if (!split_variable(entry, &name, &value))
            continue;
        buf_printf(out, "%sexport %.*s=", builtin, (int)name.len, name.ptr);
        put_quoted(out, value);
        buf_printf(out, "\n");
    }
}

void shell_script_add_exports(struct buf *state, bool is_bash, struct slice variables)
{
    if (!shell_script_state_is_whole(buf_slice(state)))
        return;
    AUTO_BUF struct buf longer = {.max = state->max};
    buf_append(&longer, state->data, state->len - 1);
    put_exports(&longer, is_bash ? "\\builtin " : "", variables);
    buf_append_uint(&longer, 1, 0);
    if (longer.overflowed)
        return;
    struct buf old = *state;
    *state = longer;
    longer = old;
}

void shell_script_restore(struct buf *out, const struct shell_resumption *r)
{
    const char *builtin = r->is_bash ? "\\builtin " : "";
    if (r->is_bash)
        buf_printf(out, "exec 8<&- 252</dev/null 253>&9 9>&-\n");
    buf_printf(out, "trap ");
    put_quoted(out, slice_str(r->is_bash ? BASH_SAVE : SH_SAVE));
    buf_printf(out, " EXIT\n");

    struct slice cwd, commands;
    if (split_state(r->state, &cwd, &commands)) {
        if (cwd.len && !msg_get(r->request, GF_CWD).len)
            put_return_to(out, cwd);
        put_unset_environment(out, r->launch);
        /* Saved functions may have patterns that parse only with extglob. */
        if (r->is_bash)
            buf_printf(out, "shopt -s extglob\n");
        buf_append(out, commands.ptr, commands.len);
        if (r->had_terminal != r->has_terminal)
            put_mode_change(out, builtin, r->has_terminal);
        put_exports(out, builtin, r->request);
    }
    if (r->is_bash)
        buf_printf(out, "\\builtin shopt -u extglob; \\builtin shopt -s expand_aliases\n");
}
