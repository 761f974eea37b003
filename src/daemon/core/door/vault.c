#include "daemon/core/door/vault.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/random.h"
#include "daemon/furnish/authority.h"
#include "daemon/store/sealed.h"
#include "daemon/store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define KEY_FILE "vault.key"
#define NEW_KEY_FILE KEY_FILE ".new"
#define KEY_SHOWN "state/" KEY_FILE " in HUTCH_HOME"
#define AUTHORITY "authority"
#define AUTO_WIPED __attribute__((cleanup(wipe)))

/* An entry is: nonce, tag, ciphertext. */
enum { KEY_SIZE = 32, NONCE_SIZE = 12, TAG_SIZE = 16, HEAD_SIZE = NONCE_SIZE + TAG_SIZE };
enum { MAX_ENTRY = 8 * 1024 * 1024 };

static uint8_t key[KEY_SIZE];
static bool unlocked;

static void wipe(struct buf *b)
{
    if (b->storage)
        explicit_bzero(b->storage, b->capacity);
    buf_free(b);
}

/* In place. Sealing writes the tag, and opening checks it. */
static bool transform(const char *name, struct buf *entry, bool sealing)
{
    uint8_t *nonce = entry->data, *tag = nonce + NONCE_SIZE, *text = tag + TAG_SIZE;
    static EVP_CIPHER *aes;
    aes = aes ? aes : EVP_CIPHER_fetch(NULL, "AES-256-GCM", NULL);
    int n;
    EVP_CIPHER_CTX *c = EVP_CIPHER_CTX_new();
    bool ok = c && EVP_CipherInit_ex(c, aes, NULL, key, nonce, sealing) &&
              EVP_CipherUpdate(c, NULL, &n, (const uint8_t *)name, (int)strlen(name)) &&
              EVP_CipherUpdate(c, text, &n, text, (int)(entry->len - HEAD_SIZE)) &&
              (sealing || EVP_CIPHER_CTX_ctrl(c, EVP_CTRL_GCM_SET_TAG, TAG_SIZE, tag)) &&
              EVP_CipherFinal_ex(c, text + n, &n) &&
              (!sealing || EVP_CIPHER_CTX_ctrl(c, EVP_CTRL_GCM_GET_TAG, TAG_SIZE, tag));
    EVP_CIPHER_CTX_free(c);
    return ok;
}

static json_t *open_entry(const char *name, struct buf *entry)
{
    if (entry->len <= HEAD_SIZE || !transform(name, entry, false))
        return NULL;
    buf_consume(entry, HEAD_SIZE);
    return json_parse(buf_slice(entry), &(struct err){0});
}

/* On the disk before anything is sealed with it, so that a power cut cannot part the two. */
static int make_key(struct err *e)
{
    random_bytes(key, sizeof key);
    AUTO_FD int dir = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_FD int fd = open(NEW_KEY_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (dir < 0 || fd < 0 || fd_write_all(fd, key, sizeof key) < 0 || fsync(fd) < 0 ||
        rename(NEW_KEY_FILE, KEY_FILE) < 0 || fsync(dir) < 0)
        return err_sys(e, "make " KEY_SHOWN);
    return 0;
}

static int read_key(int fd, struct err *e)
{
    struct stat st;
    if (fstat(fd, &st) < 0 || st.st_size != KEY_SIZE || read(fd, key, KEY_SIZE) != KEY_SIZE)
        return err_set(e, &ERR_VAULT, KEY_SHOWN " is not a key of %d bytes", KEY_SIZE);
    if (!(st.st_mode & (S_IRWXG | S_IRWXO)))
        return 0;
    err_set(e, &ERR_VAULT, KEY_SHOWN " is open to other users");
    return err_remedy(e, "Run `chmod 600` on it.");
}

static int check_key(const char *witness, struct err *e)
{
    AUTO_WIPED struct buf entry = {.max = MAX_ENTRY};
    sealed_get(witness, &entry);
    AUTO_JSON json_t *value = open_entry(witness, &entry);
    return value ? 0 : err_set(e, &ERR_VAULT, KEY_SHOWN " does not open what hutch has sealed");
}

static int unlock(struct err *e)
{
    if (unlocked)
        return 0;
    AUTO_FREE char *witness = sealed_any_name();
    AUTO_FD int fd = open(KEY_FILE, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 && (errno != ENOENT || witness))
        return err_set(e, &ERR_VAULT, "cannot read the secrets' key, " KEY_SHOWN ": %m");
    if ((fd < 0 ? make_key(e) : read_key(fd, e)) < 0 || (witness && check_key(witness, e) < 0))
        return -1;
    unlocked = true;
    return 0;
}

void vault_start(void)
{
    if (access(KEY_FILE, F_OK) == 0)
        sealed_recover();
}

int vault_put(const char *name, const json_t *value, struct err *e)
{
    if (unlock(e) < 0)
        return -1;
    uint8_t head[HEAD_SIZE] = {0};
    random_bytes(head, NONCE_SIZE);
    AUTO_WIPED struct buf entry = {.max = MAX_ENTRY};
    buf_append(&entry, head, sizeof head);
    json_write(&entry, value);
    if (entry.overflowed || !transform(name, &entry, true))
        return err_set(e, &ERR_INTERNAL, "cannot encrypt '%s'", name);
    sealed_put(name, buf_slice(&entry));
    return 0;
}

int vault_get(const char *name, json_t **out, struct err *e)
{
    *out = NULL;
    AUTO_WIPED struct buf entry = {.max = MAX_ENTRY};
    if (!sealed_get(name, &entry))
        return 0;
    if (unlock(e) < 0)
        return -1;
    *out = open_entry(name, &entry);
    if (*out)
        return 0;
    err_set(e, &ERR_VAULT, "the sealed entry '%s' is damaged", name);
    return err_remedy(e, "Set it again, or restore state/state.db in HUTCH_HOME.");
}

bool vault_delete(const char *name)
{
    return sealed_delete(name);
}

const json_t *vault_authority(struct err *e)
{
    static json_t *authority;
    if (authority || vault_get(AUTHORITY, &authority, e) < 0 || authority)
        return authority;
    authority = authority_make(e);
    if (authority && (vault_put(AUTHORITY, authority, e) < 0 || store_commit(e) < 0))
        json_decrefp(&authority);
    return authority;
}
