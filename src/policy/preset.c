#include "policy/preset.h"

#include "base/mem.h"
#include "base/suggest.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

#define ONE_REPOSITORY "github:"

enum { LONGEST_NAME = 100 };

static const char PACKAGE_PRESETS[] = "pip npm apt cargo go";
static const char *const NAMES[] = {"anthropic", "openai", "github", "public", "pip",
                                    "npm",       "apt",    "cargo",  "go"};

/* All on port 443. Lists are split at spaces, and each path follows `before` and OWNER/REPO. */
static const struct row {
    const char *preset, *host, *methods, *before, *paths;
} ROWS[] = {
    {.preset = "anthropic", .host = "api.anthropic.com"},
    {.preset = "openai", .host = "api.openai.com"},
    {.preset = "github", .host = "github.com"},
    {.preset = "github", .host = "api.github.com"},
    {.preset = "github", .host = "codeload.github.com"},
    {.preset = "github", .host = "uploads.github.com"},
    {.preset = "github", .host = "*.githubusercontent.com"},
    {ONE_REPOSITORY, "github.com", "GET HEAD", "/",
     "/info/refs .git/info/refs /archive/** /raw/**"},
    {ONE_REPOSITORY, "github.com", "POST", "/",
     "/git-upload-pack .git/git-upload-pack /git-receive-pack .git/git-receive-pack"},
    {ONE_REPOSITORY, "api.github.com", NULL, "/repos/", " /**"},
    {ONE_REPOSITORY, "codeload.github.com", "GET HEAD", "/", "/**"},
    {ONE_REPOSITORY, "raw.githubusercontent.com", "GET HEAD", "/", "/**"},
};

static const char *repository_of(const char *name)
{
    size_t len = strlen(ONE_REPOSITORY);
    return strncmp(name, ONE_REPOSITORY, len) == 0 ? name + len : NULL;
}

static bool is_path_segment(struct slice name)
{
    size_t dots = 0;
    for (size_t i = 0; i < name.len; i++) {
        if (!isalnum(name.ptr[i]) && !strchr("._-", name.ptr[i]))
            return false;
        dots += name.ptr[i] == '.';
    }
    return name.len > dots && name.len <= LONGEST_NAME;
}

static int check_repository(const char *text, struct err *e)
{
    struct slice name = slice_str(text), owner;
    slice_split(&name, '/', &owner);
    if (is_path_segment(owner) && is_path_segment(name) &&
        !(name.len > 4 && slice_equals(slice_of(name.ptr + name.len - 4, 4), ".git")))
        return 0;
    err_set(e, &ERR_INVALID, "@github: must be followed by one repository");
    return err_remedy(e, "Write @github:OWNER/REPO, with no URL and no .git.");
}

int preset_check_name(const char *name, struct err *e)
{
    if (repository_of(name))
        return check_repository(repository_of(name), e);
    struct suggestion nearest = {.typed = name};
    for (size_t i = 0; i < ARRAY_LEN(NAMES); i++) {
        if (strcmp(name, NAMES[i]) == 0 && strcmp(name, "public") != 0)
            return 0;
        suggest_consider(&nearest, NAMES[i]);
    }
    err_set(e, &ERR_INVALID, "there is no preset '@%.100s'", name);
    if (nearest.best)
        return err_remedy(e, "Did you mean '@%s'?", nearest.best);
    return err_remedy(e, "The presets are @pip, @npm, @apt, @cargo, @go, @anthropic, @openai, "
                         "@github, @github:OWNER/REPO and @public.");
}

bool preset_is_for_packages(const char *name)
{
    return *name && text_list_has(slice_str(PACKAGE_PRESETS), ' ', name);
}

bool preset_is_model_api(const char *name)
{
    return strcmp(name, "anthropic") == 0 || strcmp(name, "openai") == 0;
}

static json_t *each_word(const char *words, const char *before, const char *repository)
{
    if (!words)
        return NULL;
    json_t *list = json_array();
    struct slice rest = slice_str(words), word;
    for (bool more = true; more;) {
        more = slice_split(&rest, ' ', &word);
        json_array_append_new(
            list, json_sprintf("%s%s%.*s", before, repository, (int)word.len, word.ptr));
    }
    return list;
}

json_t *preset_rules(const char *name)
{
    const char *repository = repository_of(name);
    json_t *rules = json_array();
    for (const struct row *row = ROWS; row < ROWS + ARRAY_LEN(ROWS); row++)
        if (strcmp(row->preset, repository ? ONE_REPOSITORY : name) == 0)
            json_array_append_new(
                rules, json_pack("{s:s,s:[i],s:o*,s:o*}", "host", row->host, "ports", 443,
                                 "methods", each_word(row->methods, "", ""), "paths",
                                 each_word(row->paths, row->before, repository ? repository : "")));
    return rules;
}
