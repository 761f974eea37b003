#include "daemon/core/door/secrets.h"

#include "base/mem.h"
#include "base/text.h"
#include "daemon/core/door/door.h"
#include "daemon/core/door/vault.h"
#include "daemon/store/sealed.h"
#include "daemon/store/store.h"

#include <ctype.h>
#include <string.h>

#define PREFIX "secret/"

int secret_check_value(const char *name, struct slice value, struct err *e)
{
    const char *problem = value.len == 0                       ? "is empty"
                          : value.len > SECRET_MAX_SIZE        ? "is too long"
                          : memchr(value.ptr, '\0', value.len) ? "holds a NUL byte"
                          : !text_is_utf8(value)               ? "is not UTF-8"
                                                               : NULL;
    if (!problem)
        return 0;
    err_set(e, &ERR_INVALID, "the value of the secret %s %s", name, problem);
    return err_remedy(e, "Give it 1 to %d bytes of text.", SECRET_MAX_SIZE);
}

int secret_check_json(const char *name, const json_t *value, struct err *e)
{
    if (!json_is_string(value))
        return err_set(e, &ERR_INVALID, "the value of the secret %s must be a string", name);
    return secret_check_value(name, json_slice(value), e);
}

/* A name that is refused is not repeated: it may be a value, pasted in the wrong place. */
static char *entry_for(const char *name, struct err *e)
{
    bool valid = (isalnum((unsigned char)*name) || *name == '_') && strlen(name) <= SECRET_MAX_NAME;
    for (const char *next = name; valid && *next; next++)
        valid = isalnum((unsigned char)*next) || strchr("_.-", *next);
    if (valid)
        return mem_format(PREFIX "%s", name);
    err_set(e, &ERR_INVALID, "that is not a name for a stored secret");
    err_remedy(e, "Use 1 to %d letters, digits, '_', '.' and '-', not starting with '.' or '-'.",
               SECRET_MAX_NAME);
    return NULL;
}

static int publish(const char *name, struct err *e)
{
    if (store_commit(e) < 0)
        return -1;
    doors_follow_store(name);
    return 0;
}

int secrets_set(const char *name, const json_t *value, struct err *e)
{
    AUTO_FREE char *entry = entry_for(name, e);
    if (!entry || secret_check_json(name, value, e) < 0)
        return -1;
    AUTO_JSON json_t *content = json_pack("{s:O}", "value", value);
    return vault_put(entry, content, e) < 0 ? -1 : publish(name, e);
}

int secrets_delete(const char *name, struct err *e)
{
    AUTO_FREE char *entry = entry_for(name, e);
    if (!entry)
        return -1;
    if (!vault_delete(entry))
        return err_set(e, &ERR_NO_SECRET, "there is no stored secret %s", name);
    return publish(name, e);
}

int secrets_get(const char *name, json_t **value, struct err *e)
{
    AUTO_FREE char *entry = entry_for(name, e);
    AUTO_JSON json_t *content = NULL;
    if (!entry || vault_get(entry, &content, e) < 0)
        return -1;
    *value = json_incref(json_object_get(content, "value"));
    return 0;
}

json_t *secrets_list(const char *after, size_t limit)
{
    return sealed_list(PREFIX, after, limit);
}
