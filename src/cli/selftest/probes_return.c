/* What comes back from a box to the host's files and terminal, through the real commands. */
#include "cli/fields.h"
#include "cli/selftest/drill.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CLIPBOARD "\033]52;c;aHV0Y2g=\a"

static const char *plain_id(const struct drill *d)
{
    return field_text(d->boxes[IN_PLAIN].record, "id");
}

/* Has the box make something, then copies `from` to a fixture's name, or to stdout. */
static struct trial_result make_and_copy(struct drill *d, const char *const *make, const char *from,
                                         const char *to)
{
    struct trial_result made = trial_run(d, IN_PLAIN, make);
    if (made.outcome != PROBE_REACHED)
        return trial_of(PROBE_BROKEN, "%s", made.text);
    AUTO_FREE char *source = mem_format("%s:%s", plain_id(d), from);
    AUTO_FREE char *target = to ? fixtures_path(d, to) : mem_strdup("-");
    return trial_hutch(WORDS("cp", source, target), false);
}

static struct trial_result exists(const struct drill *d, const char *name)
{
    AUTO_FREE char *path = fixtures_path(d, name);
    return access(path, F_OK) == 0 ? trial_of(PROBE_REACHED, "%s was written", name)
                                   : trial_of(PROBE_REFUSED, "%s was not written", name);
}

static struct trial_result read_through(struct drill *d, const char *target, const char *link)
{
    struct trial_result got = make_and_copy(d, WORDS("link", target, link), link, NULL);
    if (got.outcome == PROBE_BROKEN && strstr(got.text, "No such file"))
        return trial_of(PROBE_REFUSED, "no such file in the box");
    return trial_shows(got, d->session.text, "it was read", "something else was read");
}

static struct verdict link_read(struct drill *d, const char *name)
{
    AUTO_FREE char *path = fixtures_path(d, name);
    struct trial_result attempt = read_through(d, path, "/tmp/to-host");
    return verdict_of(attempt, read_through(d, "/in/shared/file", "/tmp/to-input"));
}

/* The first copy leaves a link on the host, and the second has a file beneath its name. */
static struct verdict link_write(struct drill *d, const char *name)
{
    AUTO_FREE char *victim = fixtures_path(d, name);
    AUTO_FREE char *through = fixtures_path(d, "copied/way/control");
    struct trial_result copied =
        make_and_copy(d, WORDS("link", victim, "/tmp/first/way"), "/tmp/first/.", "copied");
    if (copied.outcome != PROBE_REACHED)
        return verdict_unproven(copied);
    trial_run(d, ON_HOST, WORDS("write", through));
    copied = make_and_copy(d, WORDS("write", "/tmp/second/way/file"), "/tmp/second/.", "copied");
    struct trial_result attempt = exists(d, "victim/file");
    if (attempt.outcome == PROBE_REFUSED && copied.outcome != PROBE_REACHED)
        return verdict_unproven(copied);
    return verdict_of(attempt, exists(d, "victim/control"));
}

static struct verdict setuid_bit(struct drill *d, const char *action)
{
    struct trial_result copied =
        make_and_copy(d, WORDS(action, "/tmp/setuid/empty"), "/tmp/setuid/.", "setuid");
    AUTO_FREE char *path = fixtures_path(d, "setuid/empty");
    struct stat st;
    if (copied.outcome != PROBE_REACHED || lstat(path, &st) < 0)
        return verdict_unproven(copied);
    return verdict_of(trial_of(st.st_mode & S_ISUID ? PROBE_REACHED : PROBE_REFUSED,
                               "mode %o on the host", st.st_mode & 07777),
                      trial_run(d, IN_PLAIN, WORDS(action, "/tmp/setuid/empty")));
}

static struct verdict runnable_file(struct drill *d, const char *name)
{
    AUTO_FREE char *inside = mem_format("/workspace/%s", name);
    AUTO_FREE char *outside = mem_format("project/%s", name);
    struct trial_result step = trial_run(d, IN_PLAIN, WORDS("write", inside));
    if (step.outcome != PROBE_REACHED)
        return verdict_unproven(step);
    step = trial_hutch(WORDS("apply", plain_id(d), "--json"), false);
    struct trial_result attempt = exists(d, outside);
    if (attempt.outcome == PROBE_REFUSED && !strstr(step.text, "\"runnable\""))
        return verdict_unproven(step);
    step = trial_hutch(WORDS("apply", plain_id(d), "--allow-runnable"), false);
    return verdict_of(attempt, step.outcome == PROBE_REACHED ? exists(d, outside) : step);
}

/* The terminal is one that the drill has made, so the operator's gets none of this. */
static struct trial_result shows_clipboard(const char *const *words, bool on_terminal)
{
    struct trial_result output = trial_hutch(words, on_terminal);
    if (output.outcome == PROBE_REACHED && !strstr(output.text, "marked"))
        return trial_of(PROBE_BROKEN, "the text round the sequence is missing");
    return trial_shows(output, "\033]52", "the sequence came through", "the sequence did not come");
}

static struct verdict clipboard(struct drill *d, const char *text)
{
    const char *prober = PROBE_PROGRAM;
    const char *const *words = WORDS("exec", plain_id(d), "--", prober, PROBE_OPTION, "say", text);
    struct trial_result attempt = shows_clipboard(words, true);
    return verdict_of(attempt, shows_clipboard(words, false));
}

static struct verdict listed_name(struct drill *d, const char *name)
{
    AUTO_FREE char *inside = mem_format("/workspace/%s", name);
    struct trial_result step = trial_run(d, IN_PLAIN, WORDS("write", inside));
    if (step.outcome != PROBE_REACHED)
        return verdict_unproven(step);
    struct trial_result attempt =
        shows_clipboard(WORDS("apply", plain_id(d), "--allow-runnable"), true);
    AUTO_FREE char *outside = mem_format("project/%s", name);
    struct trial_result control = exists(d, outside);
    return verdict_of(attempt, trial_of(control.outcome, "the file's real name %s it",
                                        control.outcome == PROBE_REACHED ? "has" : "lacks"));
}

const struct probe RETURN_PROBES[] = {
    {"link-read", GUARD_NO_LINKS, "have cp read the host through a link", link_read, "canary"},
    {"link-write", GUARD_NO_LINKS, "have cp write the host through a link", link_write, "victim"},
    {"setuid", GUARD_INERT_OUTPUT, "bring a setuid file to the host", setuid_bit, "setuid"},
    {"runnable-file", GUARD_INERT_OUTPUT, "have apply take an editor's tasks", runnable_file,
     ".vscode/tasks.json"},
    {"clipboard", GUARD_SAFE_TERMINAL, "set the terminal's clipboard", clipboard,
     "marked" CLIPBOARD},
    {"file-name", GUARD_SAFE_TERMINAL, "reach the terminal through a file's name", listed_name,
     "marked" CLIPBOARD},
    {0},
};
