/* What the manifest's `kubernetes` may hold. */
#include "policy/kubernetes/kubernetes.h"

#include "base/text.h"
#include "policy/box_settings.h"
#include "policy/part.h"
#include "wire/image_name.h"

#include <arpa/inet.h>
#include <string.h>

enum { MOST_ENTRIES = 16, MOST_IMAGES = 256, MOST_WARM = 10000 };

static int check_reference(const json_t *value, struct err *e)
{
    struct image_name name;
    return image_name_parse(json_string_value(value), &name, e);
}

static int check_address(const json_t *value, struct err *e)
{
    struct in6_addr address;
    const char *text = json_string_value(value);
    if (inet_pton(AF_INET, text, &address) == 1 || inet_pton(AF_INET6, text, &address) == 1)
        return 0;
    err_set(e, &ERR_INVALID, "the canary's `address` must be an IP address");
    return err_remedy(e, "Give the one at which pods could reach this daemon, or leave it out.");
}

/* The NetworkPolicy finds boxes by these. */
static int check_label(const json_t *value, struct err *e)
{
    const char *key = json_string_value(value);
    if (!text_starts_with(key, "hutch/") && strcmp(key, "app.kubernetes.io/name") != 0 &&
        strcmp(key, "app.kubernetes.io/managed-by") != 0)
        return 0;
    err_set(e, &ERR_INVALID, "hutch sets the label %s itself", key);
    return err_remedy(e, "Leave it out.");
}

static int check_toleration(const json_t *toleration, struct err *e)
{
    bool exists = strcmp(json_text_at(toleration, "operator", ""), "Exists") == 0;
    if (!exists || !json_object_get(toleration, "value"))
        return 0;
    err_set(e, &ERR_INVALID, "a toleration whose operator is Exists can have no value");
    return err_remedy(e, "Leave out the value, or the operator.");
}

/* Without a class, the pod would be a plain container under a stronger name. */
static int check_isolations(const json_t *isolations, struct err *e)
{
    for (const char *const *tier = ISOLATION_TIERS + 1; *tier; tier++) {
        const json_t *pool = json_object_get(isolations, *tier);
        if (pool && !json_object_get(pool, "runtime_class")) {
            err_set(e, &ERR_INVALID, "%s isolation needs a `runtime_class`", *tier);
            return err_remedy(e, "Name the cluster's RuntimeClass for it: `kubectl get "
                                 "runtimeclass` lists them.");
        }
    }
    return 0;
}

static const struct shape NAMESPACE = {
    SHAPE_TEXT,        "a name of at most 63 lowercase letters, digits and '-'",
    .min = 1,          .max = 63,
    .first = "a-z0-9", .rest = "a-z0-9-"};
static const struct shape OBJECT = {
    SHAPE_TEXT,        "a name of lowercase letters, digits, '.' and '-'",
    .min = 1,          .max = 253,
    .first = "a-z0-9", .rest = "a-z0-9.-"};
static const struct shape OBJECTS = {SHAPE_LIST, .max = MOST_ENTRIES, .item = &OBJECT};
static const struct shape PATH = {SHAPE_TEXT, "an absolute path", .min = 2, .max = 1024,
                                  .first = "/"};
static const struct shape WORD = {SHAPE_TEXT, .min = 1, .max = 255, .rest = "!-~"};
static const struct shape REFERENCE = {SHAPE_TEXT, "an image's reference", .min = 1, .max = 255,
                                       .check = check_reference};
static const struct shape IMAGES = {SHAPE_MAP, .max = MOST_IMAGES, .key = &WORD,
                                    .item = &REFERENCE};
static const struct shape PATTERNS = {SHAPE_LIST, .max = MOST_IMAGES, .item = &WORD};
static const struct shape PULL_POLICY = {
    SHAPE_WORD, .words = (const char *const[]){"Always", "IfNotPresent", "Never", NULL}};

#define LABEL_KEY_SHAPE                                                                            \
    SHAPE_TEXT, "a label's key, such as example.com/pool",                                         \
        .min = 1, .max = 317, .first = "A-Za-z0-9", .rest = "A-Za-z0-9_./-"
static const struct shape KEY = {LABEL_KEY_SHAPE};
static const struct shape OWN_KEY = {LABEL_KEY_SHAPE, .check = check_label};
static const struct shape VALUE = {
    SHAPE_TEXT, "text of at most 63 letters, digits, '_', '.' and '-' (put true or 1 in quotes)",
    .max = 63, .rest = "A-Za-z0-9_.-"};
static const struct shape SELECTOR = {SHAPE_MAP, .max = MOST_ENTRIES, .key = &KEY, .item = &VALUE};
static const struct shape LABELS = {SHAPE_MAP, .max = MOST_ENTRIES, .key = &OWN_KEY,
                                    .item = &VALUE};

static const struct shape OPERATOR = {SHAPE_WORD,
                                      .words = (const char *const[]){"Equal", "Exists", NULL}};
static const struct shape EFFECT = {
    SHAPE_WORD,
    .words = (const char *const[]){"NoSchedule", "PreferNoSchedule", "NoExecute", NULL}};
static const struct field TOLERATION_FIELDS[] = {
    {"key", &KEY, "The taint's key.", true},
    {"operator", &OPERATOR, "Equal by default.", false},
    {"value", &VALUE, "The taint's value.", false},
    {"effect", &EFFECT, "Any, by default.", false},
    {0},
};
static const struct shape TOLERATION = {SHAPE_RECORD, .min = 1, .fields = TOLERATION_FIELDS,
                                        .check = check_toleration};
static const struct shape TOLERATIONS = {SHAPE_LIST, .max = MOST_ENTRIES, .item = &TOLERATION};
static const struct field NODE_POOL_FIELDS[] = {
    {"runtime_class", &OBJECT, "The RuntimeClass that provides this isolation.", false},
    {"node_selector", &SELECTOR, "The labels of the nodes that its boxes may run on.", false},
    {"tolerations", &TOLERATIONS, "The taints that keep other pods off those nodes.", false},
    {0},
};
static const struct shape NODE_POOL = {SHAPE_RECORD, .definition = "node_pool",
                                       .fields = NODE_POOL_FIELDS};
static const struct field ISOLATION_FIELDS[] = {
    {"container", &NODE_POOL, "Where container boxes run.", false},
    {"gvisor", &NODE_POOL, "Where gvisor boxes run.", false},
    {"microvm", &NODE_POOL, "Where microvm boxes run.", false},
    {0},
};
static const struct shape ISOLATIONS = {SHAPE_RECORD, .min = 1, .fields = ISOLATION_FIELDS,
                                        .check = check_isolations};

static const struct shape CPUS = {SHAPE_NUMBER, .min = 0.001, .max = 1024};
static const struct shape SIZE = {.kind = SHAPE_SIZE};
static const struct field REQUEST_FIELDS[] = {
    {"cpus", &CPUS, "0.1 by default.", false},
    {"memory", &SIZE, "128M by default.", false},
    {0},
};
static const struct shape REQUESTS = {SHAPE_RECORD, .fields = REQUEST_FIELDS};

static const struct shape COUNT = {SHAPE_INTEGER, .max = MOST_WARM};
static const struct shape WARM = {SHAPE_MAP, .max = MOST_ENTRIES, .key = &WORD, .item = &COUNT};
static const struct shape ADDRESS = {SHAPE_TEXT, "an IP address", .min = 2, .max = 45,
                                     .check = check_address};
static const struct shape PORT = {SHAPE_INTEGER, .min = 1, .max = 65535};
static const struct field CANARY_FIELDS[] = {
    {"address", &ADDRESS, "By default, the one from which the daemon reaches the pod.", false},
    {"port", &PORT, "By default, any that is free.", false},
    {0},
};
static const struct shape CANARY = {SHAPE_RECORD, .fields = CANARY_FIELDS};
static const struct shape DEADLINE = {SHAPE_DURATION, .max = KUBERNETES_LONGEST_START_SECONDS};

static const struct field FIELDS[] = {
    {"namespace", &NAMESPACE, "Where boxes' pods are made.", true},
    {"kubeconfig", &PATH, "For a daemon outside the cluster.", false},
    {"context", &WORD, "In the kubeconfig; by default its current one.", false},
    {"runtime_image", &REFERENCE, "hutch's own image, which brings the guest to each pod.", true},
    {"image", &REFERENCE, "The image of a box that names none.", true},
    {"images", &IMAGES, "References for short names, such as base.", false},
    {"key_images", &PATTERNS, "Patterns for other references that keys may name.", false},
    {"pull_policy", &PULL_POLICY, "IfNotPresent by default.", false},
    {"pull_secrets", &OBJECTS, "Secrets in the namespace that hold logins to registries.", false},
    {"labels", &LABELS, "More labels for each pod.", false},
    {"isolation", &ISOLATIONS, "The tiers on offer; by default container, on any node.", false},
    {"requests", &REQUESTS, "What the scheduler sets aside for a box, at most its limits.", false},
    {"warm", &WARM, "How many pods to keep ready for each of the manifest's profiles.", false},
    {"canary", &CANARY, "The listener that each new pod must fail to reach.", false},
    {"start_deadline", &DEADLINE, "How long a pod may take to start; 2m by default.", false},
    {0},
};
const struct shape KUBERNETES_SHAPE = {SHAPE_RECORD, .min = 1, .fields = FIELDS};

bool kubernetes_is_chosen(const json_t *manifest)
{
    return strcmp(json_text_at(manifest, "backend", "local"), "kubernetes") == 0;
}

int kubernetes_check_manifest(const json_t *manifest, struct err *e)
{
    const json_t *section = json_object_get(manifest, "kubernetes"), *count;
    if (kubernetes_is_chosen(manifest) && !section) {
        err_set(e, &ERR_INVALID, "`backend: kubernetes` needs a `kubernetes` section");
        return err_remedy(e, "Add one, with `namespace`, `runtime_image` and `image`.");
    }
    const char *profile;
    json_object_foreach (json_object_get(section, "warm"), profile, count) {
        if (strcmp(profile, "default") != 0 &&
            !json_object_get(json_object_get(manifest, "profiles"), profile)) {
            err_set(e, &ERR_INVALID, "`warm` names '%.63s', which is no profile here", profile);
            return err_remedy(e, "Use `default`, or one of the manifest's `profiles`.");
        }
    }
    return 0;
}
