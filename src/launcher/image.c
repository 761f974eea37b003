#include "launcher/image.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "launcher/copy.h"
#include "walls/own_places.h"
#include "wire/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

const char *const IMAGE_HOST_DIRS[] = {"/usr",   "/bin",   "/sbin",  "/lib",
                                       "/lib32", "/lib64", "/libx32"};
const size_t IMAGE_HOST_DIR_COUNT = ARRAY_LEN(IMAGE_HOST_DIRS);

/* What programs in /usr need and nobody keeps a secret in. Shell profiles and the settings of git
 * and the package managers are absent on purpose: they hold tokens and proxy passwords. */
static const char GRANTED_FROM_ETC[] =
    "/etc/{alternatives,ld.so.cache,ld.so.conf,ld.so.conf.d,localtime,timezone,"
    "os-release,lsb-release,debian_version,protocols,services,rpc,networks,gai.conf,host.conf,"
    "mime.types,magic,magic.mime,inputrc,terminfo,shells,locale.alias,login.defs,adduser.conf,"
    "manpath.config,groff,nanorc,vim/vimrc,vim/vimrc.tiny,fonts,xml,papersize,texmf,"
    "ssl/certs,ssl/cert.pem,ssl/openssl.cnf,ca-certificates/extracted,crypto-policies,"
    "ca-certificates.conf,"
    "pki/ca-trust/extracted,pki/tls/cert.pem,pki/tls/certs/ca-bundle.crt,pki/tls/openssl.cnf,"
    "maven/m2.conf,maven/logging,dpkg/origins,chromium.d/README,"
    "R/Renviron,R/ldpaths,R/Makeconf,R/repositories,php/*/mods-available,php/*/cli/conf.d}";
/* Apart, because glob() would list /etc once for each, for every box. */
static const char *const GRANTED_PATTERNS[] = {"ld-musl-*", "ImageMagick-*", "python3*",
                                               "java-*-openjdk"};

static const struct {
    const char *path, *content;
} OWN_FILES[] = {
    {"etc/passwd", "root:x:0:0:root:/root:/bin/bash\n"
                   "user:x:1000:1000:user:/home/user:/bin/bash\n"
                   "nobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n"},
    {"etc/group", "root:x:0:\ntty:x:5:\nstaff:x:50:\nusers:x:100:\nuser:x:1000:\n"
                  "nogroup:x:65534:\n"},
    {"etc/nsswitch.conf", "passwd: files\ngroup: files\nshadow: files\nhosts: files dns\n"
                          "networks: files\nprotocols: files\nservices: files\nrpc: files\n"},
    {"etc/resolv.conf", OWN_RESOLVER},
    {"etc/bash.bashrc", "[ -z \"${PS1-}\" ] || PS1='\\u@\\h:\\w\\$ '\n"},
    {"etc/profile", "[ -z \"${BASH-}\" ] || . /etc/bash.bashrc\n"},
};

/* Debian's `chromium` runs this first. Chromium itself would blame the host's settings. */
static const char CHROMIUM_HINT[] =
    "case \" $* \" in *' --no-sandbox '* | *-version\\ *) ;; *) unshare --user true 2>/dev/null "
    "||\n"
    "    echo 'chromium: its sandbox needs `nesting: true` in the profile of this box.' >&2 ;;\n"
    "esac\n";

static const struct {
    const char *path;
    mode_t mode;
} OWN_DIRS[] = {
    {"dev", 0755},
    {"home", 0755},
    {"mnt", 0755},
    {"opt", 0755},
    {"proc", 0755},
    {"root", 0700},
    {"run", 0755},
    {"run/lock", 01777},
    {"srv", 0755},
    {"sys", 0755},
    {"tmp", 01777},
    {"var", 0755},
    {"var/cache", 0755},
    {"var/lib", 0755},
    {"var/log", 0755},
    {"var/tmp", 01777},
    {&GUEST_RUNTIME_DIR[1], 0755},
};

bool image_is_on_host(const struct launch_image *image)
{
    return !*image->tree || image->on_host;
}

bool image_shows_host_path(const char *path)
{
    for (size_t i = 0; i < IMAGE_HOST_DIR_COUNT; i++)
        if (text_path_is_within(path, IMAGE_HOST_DIRS[i]))
            return true;
    return false;
}

static void mix_in_version(uint64_t *hash, const char *path)
{
    struct stat st = {0};
    lstat(path, &st);
    const uint64_t parts[] = {st.st_ino, (uint64_t)st.st_size, (uint64_t)st.st_ctim.tv_sec,
                              (uint64_t)st.st_ctim.tv_nsec};
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        *hash = ((*hash << 5 | *hash >> 59) ^ parts[i]) * UINT64_C(0x9e3779b97f4a7c15);
}

static void list_granted(glob_t *granted)
{
    glob(GRANTED_FROM_ETC, GLOB_BRACE, NULL, granted);
    AUTO_DIR DIR *etc = opendir("/etc");
    for (const char *name; etc && (name = dir_next(etc));)
        for (size_t i = 0; i < ARRAY_LEN(GRANTED_PATTERNS); i++) {
            if (*name != *GRANTED_PATTERNS[i] || fnmatch(GRANTED_PATTERNS[i], name, 0) != 0)
                continue;
            AUTO_FREE char *path = mem_format("/etc/%s", name);
            glob(path, GLOB_APPEND, NULL, granted);
        }
}

/* Lists the granted files, and names the image after their versions. */
static void survey(const struct host *host, glob_t *granted, struct image *out)
{
    list_granted(granted);
    uint64_t hash = host->privileged;
    for (size_t i = 0; i < granted->gl_pathc; i++)
        mix_in_version(&hash, granted->gl_pathv[i]);
    AUTO_FREE char *guest = mem_format("%s/hutch-guest", host->program_dir);
    AUTO_FREE char *launcher = mem_format("%s/hutch-launcher", host->program_dir);
    AUTO_FREE char *warden = mem_format("%s/hutch-warden", host->program_dir);
    mix_in_version(&hash, warden);
    mix_in_version(&hash, guest);
    mix_in_version(&hash, launcher);
    /* Packages change files deeper down than the list shows. */
    mix_in_version(&hash, "/var/lib/dpkg/status");
    snprintf(out->path, sizeof out->path, HOME_IMAGES "/host-%016" PRIx64, hash);
}

static int copy_granted(const char *path, int root_fd)
{
    AUTO_FREE char *parent = mem_strdup(path);
    char *name = strrchr(parent, '/');
    *name++ = '\0';
    AUTO_FD int to_fd = dir_make_path(root_fd, parent, 0755);
    struct copy_options options = {.public_only = true, .mode_mask = 0755};
    return to_fd < 0 ? -1 : copy_entry(AT_FDCWD, path, to_fd, name, &options);
}

static int add_host_dir(const char *path, int root_fd)
{
    struct stat st;
    if (lstat(path, &st) < 0)
        return errno == ENOENT ? 0 : -1;
    if (S_ISDIR(st.st_mode))
        return mkdirat(root_fd, path + 1, 0755);
    return copy_entry(AT_FDCWD, path, root_fd, path + 1, &(struct copy_options){0});
}

/* Rootless, the box's user owns every file; without write bits, ours still look like root's. */
static int build_skeleton(int root_fd, const glob_t *granted, mode_t file_mode, struct err *e)
{
    if (mkdirat(root_fd, "etc", 0755) < 0)
        return err_sys(e, "make the host image");
    for (size_t i = 0; i < granted->gl_pathc; i++)
        if (copy_granted(granted->gl_pathv[i], root_fd) < 0 && errno != ENOENT)
            return err_sys(e, "copy %s into the host image", granted->gl_pathv[i]);
    int failed = 0;
    for (size_t i = 0; i < ARRAY_LEN(OWN_FILES); i++)
        failed |=
            file_create(root_fd, OWN_FILES[i].path, file_mode, slice_str(OWN_FILES[i].content));
    if (faccessat(root_fd, "etc/chromium.d", F_OK, 0) == 0)
        failed |= file_create(root_fd, "etc/chromium.d/hutch", file_mode, slice_str(CHROMIUM_HINT));
    for (size_t i = 0; i < ARRAY_LEN(OWN_DIRS); i++)
        failed |= mkdirat(root_fd, OWN_DIRS[i].path, 0700);
    for (size_t i = 0; i < IMAGE_HOST_DIR_COUNT; i++)
        failed |= add_host_dir(IMAGE_HOST_DIRS[i], root_fd);
    failed |= symlinkat("../proc/self/mounts", root_fd, "etc/mtab");
    failed |= symlinkat("../run", root_fd, "var/run");
    failed |= symlinkat("../run/lock", root_fd, "var/lock");
    for (size_t i = 0; i < ARRAY_LEN(OWN_DIRS); i++)
        failed |= fchmodat(root_fd, OWN_DIRS[i].path, OWN_DIRS[i].mode, 0);
    return failed ? err_sys(e, "make the host image") : 0;
}

static int copy_program(const struct host *host, const char *name, int dir_fd, const char *place,
                        struct err *e)
{
    AUTO_FREE char *path = mem_format("%s/%s", host->program_dir, name);
    if (copy_entry(AT_FDCWD, path, dir_fd, place, &(struct copy_options){0}) == 0 &&
        fchmodat(dir_fd, place, 0555, 0) == 0)
        return 0;
    err_sys(e, "copy %s", path);
    return errno == ENOENT ? err_remedy(e, "Install hutch again: a program is missing.") : -1;
}

static int build_runtime(const struct host *host, int runtime_fd, struct err *e)
{
    if (copy_program(host, "hutch-guest", runtime_fd, "guest", e) < 0)
        return -1;
    if (mkdirat(runtime_fd, "bin", 0755) < 0 || symlinkat("../guest", runtime_fd, "bin/sudo") < 0)
        return err_sys(e, "make the host image");
    return 0;
}

static int build(const struct host *host, const glob_t *granted, const char *path, struct err *e)
{
    AUTO_FD int images = dir_open(AT_FDCWD, HOME_IMAGES);
    if (images < 0 || flock(images, LOCK_EX) < 0)
        return err_sys(e, "lock the images");
    if (access(path, F_OK) == 0) /* another box got here first */
        return 0;
    dir_remove_tree(images, "draft");
    AUTO_FD int root_fd = dir_make_path(images, "draft/" IMAGE_ROOT, 0755);
    AUTO_FD int runtime_fd = dir_make_path(images, "draft/" IMAGE_RUNTIME, 0755);
    if (root_fd < 0 || runtime_fd < 0)
        return err_sys(e, "make the host image");
    if (build_skeleton(root_fd, granted, host->privileged ? 0644 : 0444, e) < 0 ||
        build_runtime(host, runtime_fd, e) < 0 ||
        copy_program(host, "hutch-warden", images, "draft/" IMAGE_WARDEN, e) < 0)
        return -1;
    return renameat(images, "draft", AT_FDCWD, path) < 0 ? err_sys(e, "keep the host image") : 0;
}

int image_prepare(const struct host *host, struct image *out, struct err *e)
{
    glob_t granted = {0};
    survey(host, &granted, out);
    int status = access(out->path, F_OK) == 0 ? 0 : build(host, &granted, out->path, e);
    globfree(&granted);
    return status;
}

void image_remove_outdated(const struct host *host)
{
    glob_t granted = {0};
    struct image current;
    survey(host, &granted, &current);
    globfree(&granted);
    AUTO_DIR DIR *images = opendir(HOME_IMAGES);
    for (const char *name; images && (name = dir_next(images));)
        if (strcmp(name, strchr(current.path, '/') + 1) != 0)
            dir_remove_tree(dirfd(images), name);
}
