/* The host image has nothing of apt's but the programs and, with --root, dpkg's database. Any other
 * has sources of its own, which only the guest can read. */
#include "daemon/furnish/setup.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "wire/apt_fit.h"

#include <fcntl.h>

#define APT_KEYRING "/etc/apt/keyrings/hutch-%zu.gpg"
#define WORDS_CHARACTERS ALNUM "._-~+/! "

enum { MAX_KEYRINGS = 32, MAX_KEYRING = 1024 * 1024 };

static const char SETTINGS[] = "Acquire::Languages \"none\";\n"
                               "# The box is the sandbox.\n"
                               "APT::Sandbox::User \"root\";\n"
                               "# The gate would deny the look-up.\n"
                               "Acquire::EnableSrvRecords \"false\";\n";
static const char HOST_SETTINGS[] =
    "# Packages expect the system's fixed accounts, which the image leaves out.\n"
    "DPkg::Pre-Invoke { \"grep -q ^daemon: /etc/passwd || update-passwd >/dev/null\"; };\n";

static size_t add_apt_keyrings(struct setup *s)
{
    const json_t *keyrings = setup_collection(s, "keyrings", JSON_ARRAY);
    for (size_t i = 0; i < json_array_size(keyrings); i++) {
        const char *text = json_string_value(json_array_get(keyrings, i));
        AUTO_BUF struct buf keys = {.max = MAX_KEYRING};
        if (i >= MAX_KEYRINGS || !text || !text_base64_decode(&keys, slice_str(text)))
            setup_refuse(s, "keyrings");
        AUTO_FREE char *path = mem_format(APT_KEYRING, i);
        setup_add(s, path, buf_slice(&keys));
    }
    return json_array_size(keyrings);
}

static void put_apt_source(struct setup *s, const json_t *source, size_t keyring_count)
{
    buf_printf(&s->text, "\nTypes: %s\nURIs: %s\nSuites: %s\n",
               setup_plain(s, "types", json_object_get(source, "types"), WORDS_CHARACTERS),
               setup_url_at(s, source, "url"),
               setup_plain(s, "suites", json_object_get(source, "suites"), WORDS_CHARACTERS "$()"));
    setup_put_optional(s, "Components: ", source, "components", WORDS_CHARACTERS);
    setup_put_optional(s, "Architectures: ", source, "architectures", WORDS_CHARACTERS);
    setup_put_optional(s, "Trusted: ", source, "trusted", ALNUM);
    setup_put_optional(s, "Check-Valid-Until: ", source, "check_valid_until", ALNUM);
    const json_t *keyring = json_object_get(source, "keyring");
    size_t index = (size_t)json_integer_value(keyring);
    if (keyring && (!json_is_integer(keyring) || index >= keyring_count))
        setup_refuse(s, "keyring");
    if (!keyring)
        return;
    buf_printf(&s->text, "Signed-By: " APT_KEYRING "\n", index);
    setup_put_optional(s, " ", source, "fingerprints", ALNUM "! ");
}

/* Installing a package may make the bundle anew. Ours are the hashed files that are not links. */
static void keep_trust(struct setup *s)
{
    setup_add(s, "/etc/ca-certificates/update.d/hutch",
              slice_str("#!/bin/sh\nfind /etc/ssl/certs -maxdepth 1 -type f -name '*.[0-9]' "
                        "-exec cat {} + >>" FURNISH_BUNDLE "\n"));
    if (!s->failed)
        furnishing_last(s->out)->mode = 0755;
}

static void name_system(struct setup *s)
{
    AUTO_BUF struct buf release = {.max = KIB(64)};
    file_read(AT_FDCWD, "/etc/os-release", &release);
    struct slice id = apt_fit_release_field(buf_slice(&release), "ID");
    struct slice codename = apt_fit_release_field(buf_slice(&release), "VERSION_CODENAME");
    if (id.len && codename.len)
        buf_printf(&s->text, APT_FIT_SYSTEM "%.*s %.*s\n", (int)id.len, id.ptr, (int)codename.len,
                   codename.ptr);
}

void set_up_apt(struct setup *s)
{
    static const char *const directories[] = {
        "/etc/apt/preferences.d/", "/var/cache/apt/archives/partial/", "/var/cache/debconf/",
        "/var/lib/apt/lists/partial/", "/var/log/apt/"};
    /* Nothing could be installed there. */
    if (s->out->only_home)
        return;
    for (size_t i = 0; !s->out->for_image && i < ARRAY_LEN(directories); i++)
        setup_add(s, directories[i], slice_str(""));
    keep_trust(s);
    size_t keyring_count = add_apt_keyrings(s);
    if (s->out->for_image)
        name_system(s);
    const json_t *sources = setup_collection(s, "sources", JSON_ARRAY);
    for (size_t i = 0; i < json_array_size(sources); i++)
        put_apt_source(s, json_array_get(sources, i), keyring_count);
    setup_finish(s, "/etc/apt/sources.list.d/hutch.sources");
    if (s->out->for_image && !s->failed)
        furnishing_last(s->out)->placing = GUEST_PLACE_APT_SOURCES;
    buf_printf(&s->text, "%s%s", SETTINGS, s->out->for_image ? "" : HOST_SETTINGS);
    setup_finish(s, "/etc/apt/apt.conf.d/50hutch");
}
