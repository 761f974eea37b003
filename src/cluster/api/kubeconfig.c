/* Credentials from a kubeconfig. What would change who we are, or whom we trust, and is not
 * supported, is refused rather than passed over. */
#include "cluster/api/credentials.h"

#include "base/mem.h"
#include "base/text.h"
#include "cluster/api/plugin.h"
#include "policy/yaml_tree.h"

#include <string.h>

static const struct refusal {
    const char *key, *remedy;
} REFUSALS[] = {
    {"auth-provider", "Use token, tokenFile, exec or a client certificate."},
    {"username", "Use token, tokenFile, exec or a client certificate."},
    {"as", "Use credentials of the account itself."},
    {"as-uid", "Use credentials of the account itself."},
    {"as-groups", "Use credentials of the account itself."},
    {"insecure-skip-tls-verify", "Give certificate-authority or certificate-authority-data."},
    {"proxy-url", "Run the daemon where it reaches the API server and the pods directly."},
    {"tls-server-name", "Give the server by a name or an address that its certificate has."},
};

static int refuse_unsupported(const json_t *section, const char *path, struct err *e)
{
    for (size_t i = 0; i < ARRAY_LEN(REFUSALS); i++) {
        const json_t *value = json_object_get(section, REFUSALS[i].key);
        if (value && !json_is_null(value) && !json_is_false(value)) {
            err_set(e, &ERR_UNSUPPORTED, "%s: hutch does not support `%s` in a kubeconfig", path,
                    REFUSALS[i].key);
            return err_remedy(e, "%s", REFUSALS[i].remedy);
        }
    }
    return 0;
}

/* As in `clusters: [{name: NAME, cluster: {...}}]`. */
static const json_t *find(const struct yaml_tree *tree, const char *kind, const char *name,
                          struct err *e)
{
    AUTO_FREE char *plural = mem_format("%ss", kind);
    const json_t *list = json_object_get(tree->root, plural);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i), *found = json_object_get(entry, kind);
        if (json_is_object(found) && strcmp(json_text_at(entry, "name", ""), name) == 0)
            return refuse_unsupported(found, tree->name, e) < 0 ? NULL : found;
    }
    err_set(e, &ERR_INVALID, "%s has no %s named '%.100s'", tree->name, kind, name);
    err_remedy(e, "Check it with `kubectl config view --minify`.");
    return NULL;
}

static char *beside(const char *kubeconfig, const char *path)
{
    const char *slash = strrchr(kubeconfig, '/');
    if (!*path)
        return NULL;
    if (*path == '/' || !slash)
        return mem_strdup(path);
    return mem_format("%.*s/%s", (int)(slash - kubeconfig), kubeconfig, path);
}

/* KEY-data, or else the file KEY. */
static int take_pem(struct credential *out, const json_t *section, const char *key,
                    const char *path, struct err *e)
{
    AUTO_FREE char *data_key = mem_format("%s-data", key);
    const char *data = json_text_at(section, data_key, "");
    out->bytes.max = CREDENTIALS_MAX_FILE;
    if (!*data)
        out->path = beside(path, json_text_at(section, key, ""));
    else if (!text_base64_decode(&out->bytes, slice_str(data)))
        return err_set(e, &ERR_INVALID, "%s: %s is not base64", path, data_key);
    return 0;
}

static int take_server(struct credentials *out, const json_t *cluster, const char *path,
                       struct err *e)
{
    struct slice server = slice_str(json_text_at(cluster, "server", "")), rest = server;
    if (!slice_skip(&rest, "https://") || !rest.len) {
        err_set(e, &ERR_INVALID, "%s: the cluster's server is not an https:// address", path);
        return err_remedy(e, "Credentials are sent only over TLS.");
    }
    server.len -= server.ptr[server.len - 1] == '/';
    out->server = slice_dup(server);
    return take_pem(&out->authority, cluster, "certificate-authority", path, e);
}

static int take_user(struct credentials *out, const json_t *user, const char *path, struct err *e)
{
    out->token.path = beside(path, json_text_at(user, "tokenFile", ""));
    out->token.bytes.max = CREDENTIALS_MAX_FILE;
    buf_printf(&out->token.bytes, "%s", json_text_at(user, "token", ""));
    if (take_pem(&out->certificate, user, "client-certificate", path, e) < 0)
        return -1;
    return take_pem(&out->key, user, "client-key", path, e);
}

static int take_plugin(const json_t *exec, const json_t *cluster, struct slice authority,
                       const char *path, struct err *e)
{
    const char *given = json_text_at(exec, "command", "");
    AUTO_FREE char *command = strchr(given, '/') ? beside(path, given) : mem_strdup(given);
    return plugin_open(exec, cluster, authority, command, e);
}

int credentials_from_kubeconfig(struct credentials *out, const char *path, struct slice text,
                                const char *context, struct err *e)
{
    AUTO_YAML_TREE struct yaml_tree tree = {.name = path};
    *out = (struct credentials){0};
    if (yaml_tree_read(&tree, text, e) < 0)
        return -1;
    if (!context || !*context)
        context = json_text_at(tree.root, "current-context", "");
    const json_t *chosen = find(&tree, "context", context, e);
    const json_t *cluster =
        chosen ? find(&tree, "cluster", json_text_at(chosen, "cluster", ""), e) : NULL;
    const json_t *user = cluster ? find(&tree, "user", json_text_at(chosen, "user", ""), e) : NULL;
    if (!user || take_server(out, cluster, path, e) < 0 || take_user(out, user, path, e) < 0)
        return -1;
    const json_t *exec = json_object_get(user, "exec");
    if (credentials_read(out, e) < 0)
        return -1;
    struct slice authority = buf_slice(&out->authority.bytes);
    return json_is_object(exec) ? take_plugin(exec, cluster, authority, path, e) : 0;
}
