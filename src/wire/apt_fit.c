#include "wire/apt_fit.h"

#include "wire/own_files.h"

#include <ctype.h>
#include <string.h>

static bool holds(struct slice text, struct slice part)
{
    return text.len && part.len && memmem(text.ptr, text.len, part.ptr, part.len);
}

static bool cut_start(struct slice *text, struct slice start)
{
    struct slice rest = *text, head;
    if (!slice_take(&rest, start.len, &head) || !slice_same(head, start))
        return false;
    *text = rest;
    return true;
}

static bool cut_end(struct slice *text, struct slice end)
{
    struct slice tail = *text, head;
    if (text->len < end.len || !slice_take(&tail, text->len - end.len, &head) ||
        !slice_same(tail, end))
        return false;
    *text = head;
    return true;
}

static struct slice take_while(struct slice *text, bool space)
{
    size_t len = 0;
    while (len < text->len && (isspace(text->ptr[len]) != 0) == space)
        len++;
    struct slice taken = {0};
    slice_take(text, len, &taken);
    return taken;
}

static struct slice next_word(struct slice *text)
{
    take_while(text, true);
    return take_while(text, false);
}

/* What follows `start` on the first line that has it. */
static struct slice line_after(struct slice text, const char *start)
{
    for (struct slice line; text.len;) {
        slice_split(&text, '\n', &line);
        if (cut_start(&line, slice_str(start)))
            return line;
    }
    return text;
}

struct slice apt_fit_release_field(struct slice os_release, const char *name)
{
    for (struct slice line, key; os_release.len;) {
        slice_split(&os_release, '\n', &line);
        if (!slice_split(&line, '=', &key) || !slice_equals(key, name))
            continue;
        struct slice value = next_word(&line);
        cut_start(&value, slice_str("\""));
        cut_end(&value, slice_str("\""));
        return value;
    }
    return os_release;
}

static bool next_stanza(struct slice *text, struct slice *stanza)
{
    const uint8_t *end = text->len ? memmem(text->ptr, text->len, "\n\n", 2) : NULL;
    return text->len && slice_take(text, end ? (size_t)(end - text->ptr) + 2 : text->len, stanza);
}

static struct slice url_of(struct slice stanza)
{
    struct slice line = line_after(stanza, "URIs:");
    return next_word(&line);
}

static bool lists(struct slice stanza, const char *field, struct slice stem, const char *ending)
{
    for (struct slice words = line_after(stanza, field); words.len;) {
        struct slice word = next_word(&words);
        if (stem.len && cut_start(&word, stem) && slice_equals(word, ending))
            return true;
    }
    return false;
}

static bool has_suite(struct slice stanza, struct slice release, const char *ending)
{
    return lists(stanza, "Suites:", release, ending) ||
           lists(stanza, "Suites:", slice_str("stable"), ending) ||
           lists(stanza, "Suites:", slice_str("testing"), ending);
}

static struct slice find_mirror(struct slice callers, struct slice release, const char *ending)
{
    for (struct slice stanza; next_stanza(&callers, &stanza);)
        if (lists(stanza, "Components:", slice_str("main"), "") &&
            (has_suite(stanza, release, ending) ||
             (!*ending && (lists(stanza, "Suites:", slice_str("sid"), "") ||
                           lists(stanza, "Suites:", slice_str("unstable"), "")))))
            return url_of(stanza);
    return callers;
}

struct apt_fit apt_fit_begin(struct slice callers, struct slice os_release)
{
    struct slice system = line_after(callers, APT_FIT_SYSTEM);
    struct slice distribution = next_word(&system), release = next_word(&system);
    struct apt_fit fit = {callers, .distribution = apt_fit_release_field(os_release, "ID")};
    if (!slice_same(release, apt_fit_release_field(os_release, "VERSION_CODENAME")))
        fit.other_release = release;
    if (!distribution.len || !slice_same(distribution, fit.distribution))
        return fit;
    /* Vendors name their suites after the release too, but only the archive has its updates. */
    fit.archive = find_mirror(callers, release, "-updates");
    if (!fit.archive.len)
        fit.archive = find_mirror(callers, release, "");
    fit.security = find_mirror(callers, release, "-security");
    return fit;
}

static struct slice without_slash(struct slice url)
{
    cut_end(&url, slice_str("/"));
    return url;
}

static bool is_callers(const struct apt_fit *fit, struct slice url)
{
    for (struct slice rest = fit->callers, stanza; next_stanza(&rest, &stanza);)
        if (slice_same(without_slash(url_of(stanza)), without_slash(url)))
            return true;
    return false;
}

/* A distribution's default archive is in its own domain, in a directory with its name. */
static struct slice mirror_for(const struct apt_fit *fit, struct slice url)
{
    struct slice path = without_slash(url), host, none = {0};
    if (!cut_start(&path, slice_str("http://")) && !cut_start(&path, slice_str("https://")))
        return none;
    slice_split(&path, '/', &host);
    if (!(cut_end(&host, slice_str(".org")) || cut_end(&host, slice_str(".com"))) ||
        !cut_end(&host, fit->distribution) || !cut_end(&host, slice_str(".")) ||
        !cut_start(&path, fit->distribution) || holds(path, slice_str("/")))
        return none;
    /* No mirror has the releases that have been retired to these. */
    if (slice_equals(host, "old-releases") ||
        (slice_equals(host, "archive") && slice_equals(fit->distribution, "debian")))
        return none;
    return holds(url, slice_str("security")) ? fit->security : fit->archive;
}

static bool fit_line(struct apt_fit *fit, struct slice line, struct buf *out)
{
    bool changed = false;
    while (line.len) {
        struct slice space = take_while(&line, true), word = take_while(&line, false);
        buf_append(out, space.ptr, space.len);
        if (word.len && word.ptr[0] == '#') {
            buf_append(out, word.ptr, word.len + line.len);
            break;
        }
        bool is_url = holds(word, slice_str("://")), is_theirs = is_url && is_callers(fit, word);
        struct slice mirror = is_url && !is_theirs ? mirror_for(fit, word) : (struct slice){0};
        fit->is_served = fit->is_served || is_theirs || mirror.len;
        changed = changed || mirror.len;
        word = mirror.len ? mirror : word;
        buf_append(out, word.ptr, word.len);
    }
    return changed;
}

bool apt_fit_list(struct apt_fit *fit, struct slice list, struct buf *out)
{
    bool changed = false;
    for (struct slice line; list.len;) {
        slice_split(&list, '\n', &line);
        AUTO_BUF struct buf fitted = {.max = OWN_MAX_FILE};
        if (fit_line(fit, line, &fitted)) {
            changed = true;
            buf_printf(out, OWN_BEGIN ", for a package preset.\n" OWN_WAS);
            buf_append(out, line.ptr, line.len);
            buf_printf(out, "\n");
            buf_append(out, fitted.data, fitted.len);
            buf_printf(out, "\n" OWN_END);
        } else {
            buf_append(out, line.ptr, line.len);
        }
        buf_printf(out, "\n");
    }
    return changed;
}

void apt_fit_rest(const struct apt_fit *fit, struct buf *out)
{
    for (struct slice rest = fit->callers, stanza;
         !fit->is_served && next_stanza(&rest, &stanza);) {
        bool is_of_other_release =
            fit->other_release.len &&
            (holds(line_after(stanza, "Suites:"), fit->other_release) ||
             slice_same(url_of(stanza), fit->archive) || slice_same(url_of(stanza), fit->security));
        if (url_of(stanza).len && !is_of_other_release)
            buf_append(out, stanza.ptr, stanza.len);
    }
}
