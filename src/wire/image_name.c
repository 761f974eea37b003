#include "wire/image_name.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

#define DEFAULT_REGISTRY "docker.io"
#define DEFAULT_REGISTRY_INDEX "index." DEFAULT_REGISTRY
#define DEFAULT_REGISTRY_API "registry-1." DEFAULT_REGISTRY
#define OFFICIAL "library/"
#define DEFAULT_TAG "latest"
#define OWN_WORDS IMAGE_HOST " " IMAGE_BASE " agent"

#define HEX "0123456789abcdef"
#define LOWER "abcdefghijklmnopqrstuvwxyz0123456789"
#define WORD LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ_"

enum { DIGITS = 64, LONGEST_TYPED = 1024 };

const char *image_id_digits(const char *text)
{
    if (text_starts_with(text, IMAGE_DIGEST_PREFIX))
        text += strlen(IMAGE_DIGEST_PREFIX);
    size_t count = strspn(text, HEX);
    return !text[count] && count >= IMAGE_SHORT_ID && count <= DIGITS ? text : NULL;
}

bool image_digest_is_valid(const char *text)
{
    const char *digits = image_id_digits(text);
    return digits && digits != text && strlen(digits) == DIGITS;
}

static int refuse(const char *text, const char *why, struct err *e)
{
    err_set(e, &ERR_INVALID, "'%.200s' is not an image's name: %s", text, why);
    return err_remedy(e, "Write [REGISTRY/]PATH[:TAG] or [REGISTRY/]PATH@sha256:DIGITS, such as "
                         "debian:12.");
}

/* Runs of letters and digits, with one of "/", ".", "_", "__" or any number of "-" between. */
static bool path_is_valid(const char *path)
{
    for (;;) {
        size_t run = strspn(path, LOWER);
        path += run;
        if (run == 0 || !*path)
            return run > 0;
        if (*path == '-')
            path += strspn(path, "-");
        else if (text_starts_with(path, "__"))
            path += 2;
        else if (strchr("/._", *path))
            path++;
    }
}

static bool tag_is_valid(const char *tag)
{
    return strspn(tag, WORD) > 0 && !tag[strspn(tag, WORD ".-")] && strlen(tag) <= IMAGE_TAG_MAX;
}

static bool is_default(const struct host_name *host, uint16_t port)
{
    return !port && text_list_has(slice_str(DEFAULT_REGISTRY " " DEFAULT_REGISTRY_INDEX
                                                             " " DEFAULT_REGISTRY_API),
                                  ' ', host->text);
}

/* Only its spelling tells a registry from a path's first part. */
static bool has_registry(const char *path)
{
    size_t len = strcspn(path, "/");
    return path[len] && (strcspn(path, ".:[") < len || text_starts_with(path, "localhost/"));
}

/* Takes it off the front of *path. */
static int take_registry(const char **path, struct image_name *out, struct err *e)
{
    size_t len = strcspn(*path, "/");
    struct slice first = slice_of(*path, len);
    bool given = has_registry(*path);
    if (given) {
        if (host_parse_with_port(first, &out->host, &out->port, e) < 0)
            return -1;
        if (!out->port && !strpbrk(out->host.text, ".:") &&
            strcmp(out->host.text, "localhost") != 0)
            return refuse(*path, "a registry of one word needs a port", e);
        *path += len + 1;
    }
    if (!given || is_default(&out->host, out->port))
        return host_parse(slice_str(DEFAULT_REGISTRY_API), &out->host, e);
    return 0;
}

static bool looks_like_id(const char *word)
{
    return strcmp(word, "sha256") == 0 || (image_id_digits(word) && strlen(word) == DIGITS);
}

/* A repository of the default registry, as users type it; NULL if that would mean something else.
 * Only a name that was typed as one word can mean one of ours. */
static const char *shorten(const char *repository, bool one_word)
{
    const char *word = repository + strlen(OFFICIAL);
    if (!text_starts_with(repository, OFFICIAL) || strchr(word, '/'))
        return has_registry(repository) ? NULL : repository;
    bool is_ours = text_list_has(slice_str(OWN_WORDS), ' ', word);
    return (is_ours && !one_word) || looks_like_id(word) ? NULL : word;
}

static void spell(struct image_name *out, bool one_word)
{
    bool usual = is_default(&out->host, out->port);
    const char *brief = usual ? shorten(out->repository, one_word) : NULL;
    struct host_text host = host_format(&out->host, out->port);
    snprintf(out->text, sizeof out->text, "%s%s%s%c%s",
             brief ? "" : (usual ? DEFAULT_REGISTRY : host.text), brief ? "" : "/",
             brief ? brief : out->repository, *out->digest ? '@' : ':',
             *out->digest ? out->digest : out->tag);
}

/* Ends text at the separator, and returns what followed it. */
static const char *cut(char *separator)
{
    if (!separator)
        return NULL;
    *separator = '\0';
    return separator + 1;
}

int image_name_parse(const char *text, struct image_name *out, struct err *e)
{
    char copy[LONGEST_TYPED];
    if (!slice_to_str(slice_str(text), copy, sizeof copy))
        return refuse(text, "it is too long", e);
    const char *at = strrchr(text, '@');
    if (strstr(text, "://") || (at && strchr(at, '/'))) {
        /* It is not quoted, since it may hold a password. */
        err_set(e, &ERR_INVALID, "an image's name has no scheme and no login in it");
        return err_remedy(e, "Write REGISTRY/PATH[:TAG], and log in with `docker login`.");
    }

    struct image_name name = {.bare = !strpbrk(text, "/:@")};
    const char *digest = cut(strchr(copy, '@'));
    char *slash = strrchr(copy, '/');
    const char *tag = cut(strchr(slash ? slash : copy, ':')), *path = copy;
    if (digest && !image_digest_is_valid(digest))
        return refuse(text, "a digest is sha256: and 64 lowercase hexadecimal digits", e);
    if (tag && !tag_is_valid(tag))
        return refuse(text, "a tag is 1 to 128 letters, digits and '_.-', and starts with no '.-'",
                      e);
    if (take_registry(&path, &name, e) < 0)
        return -1;
    if (!path_is_valid(path))
        return refuse(text, "a path is lowercase letters and digits, with '/._-' between them", e);
    if (strcmp(copy, IMAGE_HOST) == 0)
        return refuse(text, "`host` stands for this machine's own programs", e);
    if (looks_like_id(copy))
        return refuse(text, "it is an id, or looks like one", e);
    if (strcmp(copy, "agent") == 0)
        path = IMAGE_BASE;

    bool official = is_default(&name.host, name.port) && !strchr(path, '/');
    if (snprintf(name.repository, sizeof name.repository, "%s%s", official ? OFFICIAL : "", path) >
        IMAGE_PATH_MAX)
        return refuse(text, "a path has at most 255 characters", e);
    if (digest)
        snprintf(name.digest, sizeof name.digest, "%s", digest);
    else
        snprintf(name.tag, sizeof name.tag, "%s", tag ? tag : DEFAULT_TAG);
    spell(&name, !slash);
    name.shipped = strcmp(name.text, IMAGE_BASE ":" DEFAULT_TAG) == 0 ||
                   strcmp(name.text, IMAGE_INTERPRETER ":" DEFAULT_TAG) == 0 ||
                   strcmp(name.text, IMAGE_BROWSER ":" DEFAULT_TAG) == 0 ||
                   strcmp(name.text, IMAGE_DESKTOP ":" DEFAULT_TAG) == 0;
    *out = name;
    return 0;
}

bool image_registry_is(const struct image_name *name, struct slice registry)
{
    struct host_name host;
    uint16_t port;
    if (host_parse_with_port(registry, &host, &port, &(struct err){0}) < 0)
        return false;
    if (is_default(&name->host, name->port))
        return is_default(&host, port);
    return host_equals(&host, &name->host) && port == name->port;
}

struct host_text image_registry_login(const struct image_name *name)
{
    if (is_default(&name->host, name->port))
        return (struct host_text){"https://" DEFAULT_REGISTRY_INDEX "/v1/"};
    return host_format(&name->host, name->port);
}
