#include "cli/project/git_config.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "cli/project/hidden.h"
#include "cli/project/host_git.h"
#include "cli/variable.h"
#include "tree/project/gitignore.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define FORMAT_KEYS                                                                                \
    "core.repositoryformatversion core.filemode core.autocrlf core.eol extensions.objectformat"
#define OTHER_KEYS                                                                                 \
    "core.symlinks core.safecrlf core.whitespace core.commentchar core.hookspath "                 \
    "core.sparsecheckout core.sparsecheckoutcone index.sparse extensions.refstorage "              \
    "extensions.partialclone pull.rebase pull.ff push.default submodule.active "                   \
    "remote.*.url remote.*.pushurl remote.*.fetch remote.*.push remote.*.tagopt "                  \
    "remote.*.promisor remote.*.partialclonefilter "                                               \
    "branch.*.remote branch.*.pushremote branch.*.merge branch.*.rebase "                          \
    "submodule.*.url submodule.*.active submodule.*.branch submodule.*.ignore"

/* The value ends with a NUL in the listing. */
static bool next_setting(struct slice *listing, struct slice *key, const char **value)
{
    struct slice item;
    if (!listing->len || !slice_split(listing, '\0', &item))
        return false;
    *value = slice_split(&item, '\n', key) ? (const char *)key->ptr + key->len + 1 : "true";
    return true;
}

const char *git_config_get(struct slice listing, const char *key)
{
    const char *found = "", *value;
    for (struct slice name; next_setting(&listing, &name, &value);)
        if (slice_equals(name, key))
            found = value;
    return found;
}

static void put_quoted(struct buf *out, struct slice text)
{
    buf_printf(out, "\"");
    for (size_t i = 0; i < text.len; i++) {
        char c = (char)text.ptr[i];
        buf_printf(out, "%s%c", strchr("\"\\\n", c) ? "\\" : "", c == '\n' ? 'n' : c);
    }
    buf_printf(out, "\"");
}

static void put_value(struct buf *out, const char *name, struct slice value)
{
    buf_printf(out, "\t%s = ", name);
    put_quoted(out, value);
    buf_printf(out, "\n");
}

static void put_if_listed(struct slice key, const char *value, bool fresh, struct buf *out)
{
    AUTO_FREE char *section = slice_dup(key);
    char *first = strchr(section, '.'), *last = strrchr(section, '.');
    /* A remote can be named by its URL. */
    if (!first || strstr(section, "://"))
        return;
    *first = '\0';
    AUTO_FREE char *general = mem_format("%s%s.%s", section, first == last ? "" : ".*", last + 1);
    if (!text_list_has(slice_str(fresh ? FORMAT_KEYS : FORMAT_KEYS " " OTHER_KEYS), ' ', general))
        return;
    buf_printf(out, "[%s%s", section, first == last ? "" : " ");
    if (first != last)
        put_quoted(out, slice_of(first + 1, (size_t)(last - first - 1)));
    buf_printf(out, "]\n");
    AUTO_BUF struct buf scrubbed = {.max = KIB(64)};
    hidden_scrub_url(&scrubbed, value);
    put_value(out, last + 1, buf_slice(&scrubbed));
}

void git_config_for_box(struct slice listing, bool fresh, const struct git_user *user,
                        struct buf *out)
{
    /* Repacking would make the whole history look new, and have it hauled back. */
    buf_printf(out, "[core]\n\tbare = false\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n");
    const char *value;
    for (struct slice key; next_setting(&listing, &key, &value);)
        put_if_listed(key, value, fresh, out);
    buf_printf(out, "[user]\n");
    put_value(out, "name", slice_str(user->name));
    put_value(out, "email", slice_str(user->email));
}

static char *read_rules(const char *configured)
{
    const char *home = variable_or("HOME", "/nonexistent"),
               *xdg = variable_or("XDG_CONFIG_HOME", NULL);
    AUTO_FREE char *path = text_starts_with(configured, "~/")
                               ? mem_format("%s%s", home, configured + 1)
                           : *configured ? mem_strdup(configured)
                           : xdg         ? mem_format("%s/git/ignore", xdg)
                                         : mem_format("%s/.config/git/ignore", home);
    AUTO_BUF struct buf text = {.max = GITIGNORE_MAX_FILE};
    return mem_strdup(path[0] != '/' || file_read(AT_FDCWD, path, &text) < 0 ? "" : buf_str(&text));
}

void git_user_read(const char *git_dir, struct git_user *out)
{
    AUTO_BUF struct buf listing = {.max = MIB(1)};
    host_git_read_config(git_dir,
                         GIT_ARGS("config", "-z", "--show-scope", "--get-regexp",
                                  "^(user\\.(name|email)|core\\.excludesfile)$"),
                         &listing, &(struct err){0});
    const char *name = "hutch", *email = variable_or("EMAIL", "hutch@localhost"), *rules = "",
               *value;
    for (struct slice rest = buf_slice(&listing), scope, key;
         rest.len && slice_split(&rest, '\0', &scope) && next_setting(&rest, &key, &value);) {
        /* The rules go into the box, so a repository must not choose the file. */
        bool is_users = slice_equals(scope, "global") || slice_equals(scope, "system");
        if (slice_equals(key, "user.name") && *value)
            name = value;
        else if (slice_equals(key, "user.email") && *value)
            email = value;
        else if (slice_equals(key, "core.excludesfile") && is_users)
            rules = value;
    }
    out->name = mem_strdup(variable_or("GIT_AUTHOR_NAME", name));
    out->email = mem_strdup(variable_or("GIT_AUTHOR_EMAIL", email));
    out->rules = read_rules(rules);
}

void git_user_free(struct git_user *user)
{
    free(user->name);
    free(user->email);
    free(user->rules);
}
