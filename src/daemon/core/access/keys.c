#include "daemon/core/access/keys.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/random.h"
#include "base/text.h"
#include "daemon/core/access/key_grants.h"
#include "daemon/core/door/vault.h"
#include "daemon/core/events.h"
#include "daemon/core/fields.h"
#include "daemon/store/access.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>

enum { KEY_DIGITS = 40, MAX_PROFILES = 64, DEFAULT_BOXES = 100, DEFAULT_RATE = 500 };
enum { HASH_DIGITS = 2 * SHA256_DIGEST_LENGTH };

struct bell keys_changed;
static TAILQ_HEAD(, key) keys = TAILQ_HEAD_INITIALIZER(keys);
static size_t key_count;
static struct task reaper;

/* The text is random and long, so a slow hash would add nothing. */
static json_t *hash_of(struct slice digits)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    AUTO_BUF struct buf hex = {.max = HASH_DIGITS};
    text_hex_encode(&hex, slice_of(SHA256(digits.ptr, digits.len, digest), sizeof digest));
    return json_string(buf_str(&hex));
}

static char *sealed_name(const char *id)
{
    return mem_format("key/%s", id);
}

static int64_t time_left(const struct key *key)
{
    int64_t expires_at = json_integer_at(key->record, "expires_at");
    return expires_at ? expires_at - clock_wall_ms() : INT64_MAX;
}

static struct key *enlist(json_t *record, int64_t place)
{
    struct key *key = mem_zalloc(sizeof *key);
    *key = (struct key){.references = 1,
                        .place = place,
                        .record = json_incref(record),
                        .id = json_text_at(record, "id", ""),
                        .principal = json_text_at(record, "principal", ""),
                        .is_local = json_is_true(json_object_get(record, "local")),
                        .login = json_text_at(record, "login", NULL)};
    TAILQ_INSERT_TAIL(&keys, key, link);
    key_count++;
    task_wake(&reaper);
    return key;
}

static void retire(struct key *key, const char *by, const char *event)
{
    AUTO_FREE char *name = sealed_name(key->id);
    vault_delete(name);
    store_delete_key(key->id);
    events_add_own(by, event, json_pack("{s:s,s:s}", "key", key->id, "principal", key->principal));
    key->is_revoked = true;
    TAILQ_REMOVE(&keys, key, link);
    key_count--;
    bell_ring(&keys_changed);
    key_drop(&key);
}

/* It looks again each hour, since the wall clock may have been set meanwhile. */
static void reap(void *unused)
{
    (void)unused;
    int64_t wait = HOURS(1);
    for (struct key *key = TAILQ_FIRST(&keys), *next; key; key = next) {
        next = TAILQ_NEXT(key, link);
        int64_t left = time_left(key);
        if (left <= 0)
            retire(key, key->principal, "key.expired");
        else if (left < wait)
            wait = left;
    }
    task_wake_in(&reaper, key_count ? wait : -1);
}

void keys_start(void)
{
    task_init(&reaper, reap, NULL);
    for (int64_t place = 0;;) {
        AUTO_JSON json_t *record = store_next_key(&place);
        if (!record)
            return;
        enlist(record, place);
    }
}

static json_t *read_profiles(struct fields *f)
{
    const json_t *profiles = fields_array(f, "profiles", MAX_PROFILES);
    for (size_t i = 0; i < json_array_size(profiles); i++) {
        AUTO_JSON json_t *holder = json_pack("{s:O}", "profiles", json_array_get(profiles, i));
        struct fields item = {.object = holder, .prefix = "each of ", .e = f->e};
        const char *name = NULL;
        fields_string(&item, "profiles", 255, &name);
        if (!name)
            fields_refuse(&item, "profiles", "a name");
        f->failed = f->failed || item.failed;
    }
    return profiles ? json_deep_copy(profiles) : json_array();
}

static json_t *read_record(const json_t *request, const char *owner, struct err *e)
{
    struct fields f =
        fields_of(request, "", "principal name profiles expires max_boxes rate local grants", e);
    const char *principal = owner, *name = NULL;
    uint64_t max_boxes = DEFAULT_BOXES, rate = DEFAULT_RATE;
    int64_t lifetime = 0, now = clock_wall_ms();
    bool local = false;
    fields_name(&f, "principal", &principal);
    fields_name(&f, "name", &name);
    fields_duration(&f, "expires", &lifetime);
    fields_uint(&f, "max_boxes", 1, 1000000, &max_boxes);
    fields_uint(&f, "rate", 1, 1000000, &rate);
    fields_bool(&f, "local", &local);
    fields_object(&f, "grants");
    if (local && principal != owner)
        fields_refuse(&f, "principal", "left out for a local key");
    AUTO_JSON json_t *profiles = read_profiles(&f);
    if (fields_finish(&f) < 0)
        return NULL;
    char id[KEY_ID_SIZE];
    random_hex(id, sizeof id);
    return json_pack("{s:s,s:s?,s:s,s:O,s:b,s:I,s:I,s:I,s:I}", "id", id, "name", name, "principal",
                     principal, "profiles", profiles, "local", local, "max_boxes",
                     (json_int_t)max_boxes, "rate", (json_int_t)rate, "created_at", (json_int_t)now,
                     "expires_at", (json_int_t)(lifetime ? now + lifetime : 0));
}

static int seal_grants(json_t *record, const json_t *grants, struct err *e)
{
    if (!json_object_size(grants))
        return 0;
    json_object_set_new(record, "has_grants", json_true());
    AUTO_FREE char *name = sealed_name(json_text_at(record, "id", ""));
    return vault_put(name, grants, e);
}

static int check_count(struct err *e)
{
    if (key_count < KEYS_MAX)
        return 0;
    err_set(e, &ERR_LIMIT, "there are %d keys, which is the most", KEYS_MAX);
    return err_remedy(e, "Revoke some with `hutch key revoke`.");
}

static json_t *put_in_force(json_t *record, const char *owner)
{
    char digits[KEY_DIGITS + 1];
    random_hex(digits, sizeof digits);
    json_object_set_new(record, "hash", hash_of(slice_str(digits)));
    const struct key *key = enlist(record, store_add_key(json_text_at(record, "id", ""), record));
    events_add_own(owner, "key.created",
                   json_pack("{s:s,s:s}", "key", key->id, "principal", key->principal));
    json_t *described = key_describe(key);
    json_object_set_new(described, "key", json_sprintf("hutch_%s", digits));
    return described;
}

json_t *key_create(const json_t *request, const char *owner, const json_t *manifest, struct err *e)
{
    AUTO_JSON json_t *record = read_record(request, owner, e);
    const json_t *grants = json_object_get(request, "grants");
    grants = json_is_object(grants) ? grants : NULL;
    if (!record || key_grants_try(record, grants, manifest, e) < 0 || check_count(e) < 0 ||
        seal_grants(record, grants, e) < 0)
        return NULL;
    return put_in_force(record, owner);
}

json_t *key_create_login(const json_t *request, const char *kind, const json_t *uid, struct err *e)
{
    AUTO_JSON json_t *record = read_record(request, owner_principal, e);
    if (!record || check_count(e) < 0)
        return NULL;
    json_object_update_new(record, json_pack("{s:s,s:O*}", "login", kind, "uid", uid));
    return put_in_force(record, owner_principal);
}

int key_revoke(struct key *key, const char *by, struct err *e)
{
    retire(key, by, "key.revoked");
    return store_commit(e);
}

json_t *key_describe(const struct key *key)
{
    json_t *described = json_copy(key->record);
    json_object_del(described, "hash");
    json_object_del(described, "has_grants");
    json_object_del(described, "login");
    json_object_del(described, "uid");
    static const char *const times[] = {"created_at", "expires_at"};
    for (size_t i = 0; i < ARRAY_LEN(times); i++) {
        int64_t time = json_integer_at(key->record, times[i]);
        json_object_set_new(described, times[i],
                            time ? json_string(clock_format(time).text) : json_null());
    }
    return described;
}

struct key *key_next(const struct key *previous)
{
    struct key *key = previous ? TAILQ_NEXT(previous, link) : TAILQ_FIRST(&keys);
    while (key && time_left(key) <= 0)
        key = TAILQ_NEXT(key, link);
    return key;
}

struct key *key_find(const char *id)
{
    struct key *key = key_next(NULL);
    while (key && strcmp(key->id, id) != 0)
        key = key_next(key);
    return key;
}

static struct key *find_by_hash(struct slice text)
{
    /* Some releases of E2B's SDKs insist on their own prefix. */
    bool has_prefix = slice_skip(&text, "hutch_") || slice_skip(&text, "e2b_");
    AUTO_JSON json_t *hash = hash_of(text);
    for (struct key *key = NULL; has_prefix && (key = key_next(key));) {
        const char *known = json_text_at(key->record, "hash", "");
        if (strlen(known) == HASH_DIGITS &&
            CRYPTO_memcmp(known, json_string_value(hash), HASH_DIGITS) == 0)
            return key;
    }
    return NULL;
}

struct key *key_find_by_text(struct slice text, struct err *e)
{
    struct key *key = find_by_hash(text);
    if (key && !key->login)
        return key;
    err_set(e, &ERR_BAD_KEY, "the API key is wrong, revoked or expired");
    return NULL;
}

struct key *key_find_login(struct slice text, const char *kind)
{
    struct key *key = find_by_hash(text);
    return key && key->login && strcmp(key->login, kind) == 0 ? key : NULL;
}

int key_check(const struct key *key, struct err *e)
{
    if (!key->is_revoked && time_left(key) > 0)
        return 0;
    return err_set(e, &ERR_BAD_KEY, "the API key has been revoked or has expired");
}

/* A second's worth may come at once. */
int key_draw(struct key *key, struct err *e)
{
    int64_t rate = json_integer_at(key->record, "rate"), now = clock_steady_ms();
    int64_t earned = key->was_used ? (now - key->drawn_at) * rate : rate * 1000;
    key->allowance = (int64_t)min_u64((uint64_t)(key->allowance + earned), (uint64_t)rate * 1000);
    key->drawn_at = now;
    key->was_used = true;
    if (key->allowance < 1000)
        return err_set(e, &ERR_RATE, "this key may send %" PRId64 " requests a second", rate);
    key->allowance -= 1000;
    return 0;
}

int key_check_room(const struct key *key, uint64_t boxes, struct err *e)
{
    int64_t most = json_integer_at(key->record, "max_boxes");
    const struct box *box;
    LIST_FOREACH (box, &live_boxes, link)
        boxes += strcmp(json_text_at(box->settings, "key", ""), key->id) == 0;
    if (boxes <= (uint64_t)most)
        return 0;
    err_set(e, &ERR_LIMIT, "this key may have %" PRId64 " boxes at once", most);
    return err_remedy(e, "Remove some, or ask the operator for a key with a higher --max-boxes.");
}

json_t *key_read_grants(const struct key *key, struct err *e)
{
    AUTO_FREE char *name = sealed_name(key->id);
    json_t *grants = NULL;
    if (json_object_get(key->record, "has_grants") && vault_get(name, &grants, e) < 0)
        return NULL;
    return grants ? grants : json_object();
}

struct key *key_reference(struct key *key)
{
    if (key)
        key->references++;
    return key;
}

void key_drop(struct key **pointer)
{
    struct key *key = *pointer;
    *pointer = NULL;
    if (!key || --key->references)
        return;
    json_decref(key->record);
    free(key);
}
