#include "cli/project/hidden.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

/* A pattern with a slash is for the last two components of a path.  */
static const char ALWAYS[] =
    ".env .env.* .env-* .env_* *.env .envrc .dev.vars "
    "id_rsa id_dsa id_ecdsa id_ecdsa_sk id_ed25519 id_ed25519_sk "
    "*.p12 *.pfx *.ppk *.jks *.keystore "
    ".netrc _netrc .git-credentials .pgpass .vault-token .s3cfg .boto .dockercfg "
    ".kube/config kubeconfig *.kubeconfig gh/hosts.yml "
    ".cargo/credentials .cargo/credentials.toml .gem/credentials "
    ".terraformrc credentials.tfrc.json *.tfstate *.tfstate.backup "
    "application_default_credentials.json client_secret*.json "
    ".claude/.credentials.json .codex/auth.json";
static const char SAMPLES[] =
    "*example* *sample* *template* *.tmpl *.tpl *.dist *.defaults *.schema *.js *.ts *.md "
    "debug.keystore";
static const char DIRECTORIES[] = ".ssh .gnupg .aws .azure .config/gcloud";
/* These are mostly harmless settings. */
static const char WITH_TOKENS[] =
    ".npmrc .yarnrc .yarnrc.yml .pypirc pip.conf .docker/config.json .my.cnf .gitconfig "
    "credentials *.git/config .bare/config";
static const char *const TOKEN_WORDS[] = {
    "token", "password", "_auth", "\"auth\"", "authident", "secret", "extraheader", "oauth", NULL,
};
/* Translations have these names too, so it takes more than the word "password". */
static const char LOGIN_FILES[] = "auth.json credentials.json token.json";
static const char *const LOGIN_MEMBERS[] = {"\"auths\"",         "\"http-basic\"",
                                            "\"github-oauth\"",  "\"client_secret\"",
                                            "\"refresh_token\"", NULL};
static const char KEY_HOLDERS[] = "*.pem *.key *.crt *.asc *.ovpn *.p8";

static const char *last_components(const char *path, int count)
{
    const char *start = path + strlen(path);
    while (start > path && (start[-1] != '/' || --count > 0))
        start--;
    return start;
}

static bool is_among(const char *patterns, const char *path)
{
    const char *name = last_components(path, 1), *with_parent = last_components(path, 2);
    for (struct slice rest = slice_str(patterns), word; rest.len;) {
        char pattern[64];
        slice_split(&rest, ' ', &word);
        if (slice_to_str(word, pattern, sizeof pattern) &&
            fnmatch(pattern, strchr(pattern, '/') ? with_parent : name,
                    FNM_PATHNAME | FNM_CASEFOLD) == 0)
            return true;
    }
    return false;
}

/* What follows the first occurrence; NULL as its pointer if there is none. */
static struct slice after(struct slice text, const char *word)
{
    size_t len = strlen(word);
    const uint8_t *at = text.len ? memmem(text.ptr, text.len, word, len) : NULL;
    return at ? slice_of(at + len, text.len - (size_t)(at - text.ptr) - len) : (struct slice){0};
}

static struct slice without_leading(struct slice text, const char *set)
{
    for (struct slice first; text.len && text.ptr[0] && strchr(set, text.ptr[0]);)
        slice_take(&text, 1, &first);
    return text;
}

/* A source file that merely quotes a key, as tests do, is not one. */
static bool is_private_key(const char *path, struct slice content)
{
    struct slice start = without_leading(content, " \t\r\n\xef\xbb\xbf");
    if (slice_starts_with(start, "PuTTY-User-Key-File-") ||
        slice_starts_with(start, "AGE-SECRET-KEY-") ||
        (slice_starts_with(start, "# created: ") && after(start, "\nAGE-SECRET-KEY-").ptr))
        return true;
    if (!after(content, "PRIVATE KEY-----").ptr && !after(content, "PRIVATE KEY BLOCK-----").ptr)
        return content.len && is_among("*.key", path) && !after(content, "-----BEGIN ").ptr;
    return slice_starts_with(start, "-----BEGIN ") || slice_starts_with(start, "Bag Attributes") ||
           is_among(KEY_HOLDERS, path) ||
           (slice_starts_with(start, "{") && after(start, "\"private_key\"").ptr);
}

/* A value that only names a variable, as in ${NPM_TOKEN}, gives nothing away. */
static bool is_literal(struct slice value)
{
    value = without_leading(value, " \t\"'=:\r");
    return value.len && value.ptr[0] != '$';
}

static bool line_has_token(struct slice line)
{
    for (const char *const *word = TOKEN_WORDS; *word; word++) {
        struct slice rest = without_leading(after(line, *word), "abcdefghijklmnopqrstuvwxyz_-");
        if (rest.len && strchr(" \t=:\"", rest.ptr[0]) && is_literal(rest))
            return true;
    }
    struct slice url = after(line, "://"), authority, user, name;
    slice_split(&url, '/', &authority);
    if (!slice_split(&authority, '@', &user))
        return false;
    return slice_split(&user, ':', &name) ? is_literal(user) : name.len > 16 && is_literal(name);
}

static bool has_token(struct slice content)
{
    AUTO_BUF struct buf lower = {.max = HIDDEN_MAX_CONTENT};
    for (size_t i = 0; i < content.len; i++)
        buf_append_uint(&lower, 1, (uint8_t)tolower(content.ptr[i]));
    for (struct slice rest = buf_slice(&lower), line; rest.len;) {
        slice_split(&rest, '\n', &line);
        if (line.len && line_has_token(line))
            return true;
    }
    return false;
}

static bool has_login(struct slice content)
{
    const char *const *member = LOGIN_MEMBERS;
    while (*member && !after(content, *member).ptr)
        member++;
    return *member;
}

bool hidden_directory(const char *path)
{
    return is_among(DIRECTORIES, path);
}

bool hidden_file(const char *path, struct slice content)
{
    return (is_among(ALWAYS, path) && !is_among(SAMPLES, path)) || is_private_key(path, content) ||
           (is_among(WITH_TOKENS, path) && has_token(content)) ||
           (is_among(LOGIN_FILES, path) && has_login(content));
}

void hidden_scrub_url(struct buf *out, const char *text)
{
    const char *rest = strstr(text, "://");
    if (!rest) {
        buf_printf(out, "%s", text);
        return;
    }
    rest += strlen("://");
    buf_append(out, text, (size_t)(rest - text));
    /* The last @, since a careless password may hold a slash. Over HTTP, the name may be a token.
     */
    const char *at = strrchr(rest, '@');
    size_t authority_len = strcspn(rest, "/");
    if (at && at > rest + authority_len && !memchr(rest, ':', authority_len))
        at = memrchr(rest, '@', authority_len);
    if (at && memmem(text, (size_t)(rest - text), "ssh", 3))
        buf_printf(out, "%.*s@", (int)strcspn(rest, ":@"), rest);
    rest = at ? at + 1 : rest;
    buf_append(out, rest, strcspn(rest, "?#"));
}
