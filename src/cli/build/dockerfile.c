#include "cli/build/dockerfile.h"

#include "base/blame.h"
#include "base/mem.h"
#include "base/suggest.h"
#include "base/text.h"
#include "cli/build/lines.h"
#include "cli/build/wording.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const char *const VERBS[] = {"FROM",    "RUN",  "COPY", "ENV",       "ARG",
                                    "WORKDIR", "USER", "CMD",  "ENTRYPOINT"};
static const char *const COPY_FLAGS[] = {"--from", "--chown", "--chmod"};

static const struct {
    const char *name, *remedy;
} REFUSED[] = {
    {"ADD", "Use COPY for files, and RUN to fetch or unpack them."},
    {"EXPOSE", "Remove it: a box publishes no port."},
    {"HEALTHCHECK", "Remove it: hutch runs no health check."},
    {"LABEL", "Remove it; label a box with --label."},
    {"MAINTAINER", "Remove it, or make it a comment."},
    {"ONBUILD", "Put its instruction in the Dockerfile that builds on this one."},
    {"SHELL", "Name the shell in each step, as in RUN [\"bash\", \"-c\", \"...\"]."},
    {"STOPSIGNAL", "Remove it; `hutch kill --signal` chooses the signal."},
    {"VOLUME", "Remove it; give a box files with --in, --project or --mount."},
    {"--mount", "Remove it. COPY brings files, and `--secret NAME@HOST` credentials."},
    {"--network", "Remove it: a step reaches only what --allow grants."},
    {"--platform", "Remove it: images are built for this machine."},
};

int dockerfile_blame(const struct dockerfile *file, int line, struct err *e)
{
    return err_blame(e, "%s:%d", file->name, line);
}

static int refuse(const char *verb, struct slice word, struct err *e)
{
    err_set(e, &ERR_UNSUPPORTED, "%s%s%.*s is not supported", verb, *verb ? " " : "",
            (int)min_u64(word.len, 100), word.ptr);
    for (size_t i = 0; i < ARRAY_LEN(REFUSED); i++)
        if (slice_equals_nocase(word, REFUSED[i].name))
            return err_remedy(e, "%s", REFUSED[i].remedy);
    if (*verb)
        return err_remedy(e, "Remove it: the only flags are COPY's --from, --chown and --chmod.");
    AUTO_FREE char *typed = slice_dup(slice_of(word.ptr, min_u64(word.len, 100)));
    struct suggestion s = {.typed = typed};
    for (size_t i = 0; i < ARRAY_LEN(VERBS); i++)
        suggest_consider(&s, VERBS[i]);
    if (s.best)
        return err_remedy(e, "Did you mean %s?", s.best);
    return err_remedy(e, "Use FROM, RUN, COPY, ENV, ARG, WORKDIR, USER, CMD or ENTRYPOINT; a line "
                         "goes on only after a backslash.");
}

static int misused(const struct instruction *in, const char *form, struct err *e)
{
    err_set(e, &ERR_INVALID, "this %s is malformed", VERBS[in->verb]);
    return err_remedy(e, "Write `%s %s`.", VERBS[in->verb], form);
}

static void add_word(struct instruction *in, struct slice word)
{
    json_array_append_new(in->words, json_lossy(word));
}

int dockerfile_check_mode(const char *mode, struct err *e)
{
    if (*mode && strlen(mode) <= 4 && !mode[strspn(mode, "01234567")])
        return 0;
    err_set(e, &ERR_UNSUPPORTED, "--chmod=%.100s is not supported", mode);
    return err_remedy(e, "Give the mode in octal, such as 755.");
}

static int take_flags(struct instruction *in, struct slice *rest, char escape, struct err *e)
{
    for (struct slice value, name; rest->len > 2 && slice_starts_with(*rest, "--");) {
        wording_next(rest, escape, &value);
        *rest = slice_trim(*rest);
        slice_split(&value, '=', &name);
        size_t i = 0;
        while (i < COPY_FLAG_COUNT && !slice_equals(name, COPY_FLAGS[i]))
            i++;
        if (in->verb != DO_COPY || i == COPY_FLAG_COUNT)
            return refuse(VERBS[in->verb], name, e);
        if (in->flags[i] || !value.len)
            return err_set(e, &ERR_INVALID, "%s must be given once, as %s=VALUE", COPY_FLAGS[i],
                           COPY_FLAGS[i]);
        in->flags[i] = slice_dup(value);
    }
    const char *mode = in->flags[COPY_CHMOD];
    return mode && !strpbrk(mode, "$\"'") ? dockerfile_check_mode(mode, e) : 0;
}

/* What is not JSON is shell text, such as `[ -f x ]`. */
static int take_json(struct instruction *in, struct slice rest, struct err *e)
{
    AUTO_JSON json_t *array = rest.ptr[0] == '[' ? json_parse(rest, &(struct err){0}) : NULL;
    in->is_json = array;
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = json_plain_text(json_array_get(array, i));
        if (!text)
            return err_set(e, &ERR_INVALID, "the JSON form takes only strings, with no NUL");
        add_word(in, slice_str(text));
    }
    return 0;
}

static int take_command(struct instruction *in, struct slice rest, struct lines *lines,
                        struct err *e)
{
    if (take_json(in, rest, e) < 0)
        return -1;
    if (in->is_json)
        return in->verb == DO_RUN && !json_array_size(in->words) ? misused(in, "COMMAND", e) : 0;
    AUTO_BUF struct buf script = {.max = DOCKERFILE_MAX_SIZE + 1};
    if (in->verb != DO_RUN)
        buf_append(&script, rest.ptr, rest.len);
    else if (lines_take_heredocs(lines, rest, &script, e) < 0)
        return -1;
    if (script.len >= WORDING_MAX_SIZE || !text_is_utf8(buf_slice(&script))) {
        err_set(e, &ERR_INVALID, "the command is not UTF-8 of less than %d KiB",
                WORDING_MAX_SIZE / 1024);
        return err_remedy(e, "Put it in a file, and COPY that.");
    }
    add_word(in, slice_str("/bin/sh"));
    add_word(in, slice_str("-c"));
    add_word(in, slice_str(buf_str(&script)));
    return 0;
}

static bool is_stage_name(const char *name)
{
    for (const char *c = name; *c; c++)
        if (!isalnum((uint8_t)*c) && !strchr("_.-", *c))
            return false;
    return isalpha((uint8_t)*name);
}

static int take_from(struct instruction *in, struct slice rest, char escape, struct err *e)
{
    struct slice word;
    wording_next(&rest, escape, &word);
    add_word(in, word);
    if (!wording_next(&rest, escape, &word))
        return 0;
    AUTO_FREE char *name = slice_dup(slice_trim(rest));
    if (!slice_equals_nocase(word, "AS") || !is_stage_name(name))
        return misused(in, "IMAGE [AS NAME]", e);
    add_word(in, slice_str(name));
    return 0;
}

static int take_copy(struct instruction *in, struct slice rest, char escape, struct err *e)
{
    if (take_json(in, rest, e) < 0)
        return -1;
    if (!in->is_json && lines_count_heredocs(rest)) {
        err_set(e, &ERR_UNSUPPORTED, "a here-document in COPY is not supported");
        return err_remedy(e, "Use `RUN cat >FILE <<EOF`.");
    }
    for (struct slice word; !in->is_json && wording_next(&rest, escape, &word);)
        add_word(in, word);
    return json_array_size(in->words) < 2 ? misused(in, "SOURCE... DESTINATION", e) : 0;
}

static int take_pairs(struct instruction *in, struct slice rest, char escape, struct err *e)
{
    for (struct slice value, name; wording_next(&rest, escape, &value);) {
        bool has_value = slice_split(&value, '=', &name);
        /* The old form: ENV NAME the rest of the line. */
        if (in->verb == DO_ENV && !has_value && !json_array_size(in->words) && rest.len) {
            has_value = slice_take(&rest, rest.len, &value);
            value = slice_trim(value);
        }
        if (!name.len || (in->verb == DO_ENV && !has_value))
            return misused(in, in->verb == DO_ENV ? "NAME=VALUE..." : "NAME[=DEFAULT]...", e);
        add_word(in, name);
        json_array_append_new(in->words, has_value ? json_lossy(value) : json_null());
    }
    return 0;
}

static int check_syntax(const struct instruction *in, char escape, struct err *e)
{
    size_t count = json_array_size(in->words);
    for (size_t i = 0; i < count + COPY_FLAG_COUNT; i++) {
        const char *text =
            i < count ? json_string_value(json_array_get(in->words, i)) : in->flags[i - count];
        const struct wording how = {.escape = escape, .plain_quotes = in->is_json && i < count};
        AUTO_FREE char *expanded = wording_expand(slice_str(text ? text : ""), &how, e);
        if (!expanded)
            return -1;
    }
    return 0;
}

static int take_arguments(struct instruction *in, struct slice rest, struct lines *lines,
                          struct err *e)
{
    int status = 0;
    switch (in->verb) {
    case DO_RUN:
    case DO_CMD:
    case DO_ENTRYPOINT:
        return take_command(in, rest, lines, e);
    case DO_FROM:
        status = take_from(in, rest, lines->escape, e);
        break;
    case DO_COPY:
        status = take_copy(in, rest, lines->escape, e);
        break;
    case DO_ENV:
    case DO_ARG:
        status = take_pairs(in, rest, lines->escape, e);
        break;
    case DO_WORKDIR:
    case DO_USER:
        add_word(in, rest);
        break;
    }
    return status < 0 ? -1 : check_syntax(in, lines->escape, e);
}

static int take_instruction(struct instruction *in, struct lines *lines, struct err *e)
{
    struct slice rest = slice_str(in->text), word;
    if (!text_is_utf8(rest)) {
        err_set(e, &ERR_INVALID, "the line is not UTF-8");
        return err_remedy(e, "Save the file as UTF-8.");
    }
    wording_next(&rest, lines->escape, &word);
    size_t verb = 0;
    while (verb < ARRAY_LEN(VERBS) && !slice_equals_nocase(word, VERBS[verb]))
        verb++;
    if (verb == ARRAY_LEN(VERBS))
        return refuse("", word, e);
    in->verb = (enum verb)verb;
    rest = slice_trim(rest);
    if (take_flags(in, &rest, lines->escape, e) < 0)
        return -1;
    if (!rest.len)
        return err_set(e, &ERR_INVALID, "%s needs something to follow it", VERBS[verb]);
    return take_arguments(in, rest, lines, e);
}

static int check_place(const struct dockerfile *file, size_t stages, struct err *e)
{
    const struct instruction *in = &file->items[file->count - 1];
    if (file->count > DOCKERFILE_MAX_INSTRUCTIONS || stages > DOCKERFILE_MAX_STAGES) {
        err_set(e, &ERR_TOO_LARGE, "a Dockerfile has at most %d instructions and %d stages",
                DOCKERFILE_MAX_INSTRUCTIONS, DOCKERFILE_MAX_STAGES);
        return err_remedy(e, "Join steps, or build on an image that has the first ones.");
    }
    if (stages || in->verb == DO_ARG)
        return 0;
    err_set(e, &ERR_INVALID, "%s comes before any FROM", VERBS[in->verb]);
    return err_remedy(e, "Begin with FROM; only ARG may precede it.");
}

int dockerfile_parse(const char *name, struct slice text, struct dockerfile *out, struct err *e)
{
    out->name = name;
    struct lines lines;
    if (lines_open(text, true, &lines, e) < 0)
        return dockerfile_blame(out, lines.number, e);
    out->escape = lines.escape;
    size_t stages = 0;
    for (;;) {
        AUTO_BUF struct buf line = {.max = text.len + 1};
        int number = lines_take_instruction(&lines, &line);
        if (!slice_trim(buf_slice(&line)).len)
            break;
        out->items = mem_resize(out->items, out->count + 1, sizeof *out->items);
        struct instruction *in = &out->items[out->count++];
        *in = (struct instruction){
            .line = number, .text = slice_dup(slice_trim(buf_slice(&line))), .words = json_array()};
        if (take_instruction(in, &lines, e) < 0 ||
            check_place(out, stages += in->verb == DO_FROM, e) < 0)
            return dockerfile_blame(out, number, e);
    }
    if (stages)
        return 0;
    err_set(e, &ERR_INVALID, "%s has no FROM", name);
    return err_remedy(e, "Begin it with `FROM IMAGE`, `FROM host` or `FROM scratch`.");
}

void dockerfile_free(struct dockerfile *file)
{
    for (; file->count; file->count--) {
        struct instruction *in = &file->items[file->count - 1];
        free(in->text);
        json_decref(in->words);
        for (size_t i = 0; i < COPY_FLAG_COUNT; i++)
            free(in->flags[i]);
    }
    mem_drop(&file->items);
}
