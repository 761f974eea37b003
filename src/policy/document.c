#include "policy/document.h"

#include "policy/box_settings.h"
#include "policy/drive.h"
#include "policy/kubernetes/kubernetes.h"
#include "policy/part.h"
#include "policy/rule.h"
#include "policy/secret.h"
#include "policy/tools/servers.h"

enum { MAX_NAMES = 256 };

static const struct shape TEXT = {SHAPE_TEXT, .min = 1, .max = 255};
static const struct shape NAME = {SHAPE_TEXT,
                                  "a name of at most 63 letters, digits, '_', '.' and '-'",
                                  .definition = "name",
                                  .min = 1,
                                  .max = 63,
                                  .first = "A-Za-z0-9",
                                  .rest = "A-Za-z0-9_.-"};
static const struct shape NAMES = {SHAPE_LIST, .max = MAX_NAMES, .item = &NAME};
static const struct shape RISK = {SHAPE_WORD, .words = RISK_LEVELS};
static const struct shape TIER = {SHAPE_WORD, .words = ISOLATION_TIERS};

static const struct shape RULES = {SHAPE_LIST, .max = POLICY_MAX_RULES, .item = &RULE_SHAPE};
static const struct shape ASKS = {SHAPE_LIST, .max = POLICY_MAX_RULES, .item = &RULE_ASK_SHAPE};
static const struct field NETWORK_FIELDS[] = {
    {"allow", &RULES, "What the box may reach. Absent or empty, it allows nothing.", false},
    {"ask", &ASKS, "Hosts that need approval.", false},
    {"max_upload", &RULE_SIZE_SHAPE, "Bytes that the box may send in its life.", false},
    {"max_download", &RULE_SIZE_SHAPE, "Bytes that the box may receive in its life.", false},
    {0},
};
static const struct shape NETWORK = {SHAPE_RECORD, .definition = "network",
                                     .fields = NETWORK_FIELDS};

static const struct field SETTINGS_FIELDS[] = {
    {"network", &NETWORK, "Network rules.", false},
    {"secrets", &SECRETS_SHAPE, "Secrets, by the variable that holds each placeholder.", false},
    {"limits", &LIMITS_SHAPE, "Limits on the box's resources.", false},
    {"root", &SWITCH_SHAPE, "Whether sudo and --user root work.", false},
    {"nesting", &SWITCH_SHAPE,
     "Whether the box may make user namespaces, as Chromium's sandbox does.", false},
    {"image", &TEXT, "The box's image.", false},
    {"isolation", &TIER, "The isolation tier.", false},
    {"risk", &RISK, "The manifest maps this to a least isolation tier.", false},
    {"servers", &SERVERS_SHAPE, "MCP servers, which the broker fronts.", false},
    {"tools", &TOOLS_SHAPE, "Which tools may be called, and how.", false},
    {"budget", &BUDGET_SHAPE, "What the box and its forks may spend.", false},
    {"drive", &DRIVE_SHAPE, "What the box may do on the drive.", false},
    {"memory", &MEMORY_SHAPE, "What the agent remembers. For RAM, use limits.memory.", false},
    {0},
};
static const struct shape SETTINGS = {SHAPE_RECORD, .definition = "ceiling",
                                      .fields = SETTINGS_FIELDS, .check = servers_check_ceiling};
static const struct field PROFILE_FIELDS[] = {
    {"extends", &NAME, "The profile that this one adds to.", false},
    {0},
};
static const struct shape PROFILE = {SHAPE_RECORD, .fields = PROFILE_FIELDS, .record = &SETTINGS};
static const struct shape PROFILES = {SHAPE_MAP, .max = MAX_NAMES, .key = &NAME, .item = &PROFILE};
static const struct shape VERSION = {SHAPE_INTEGER, "1, the only version that this hutch reads",
                                     .min = 1, .max = 1};
static const struct field POLICY_FIELDS[] = {
    {"profiles", &PROFILES, "Profiles by name.", false},
    {"version", &VERSION, "The version of this format.", false},
    {0},
};
static const struct shape POLICY = {SHAPE_RECORD, .min = 1, .fields = POLICY_FIELDS};

static const char *const BACKENDS[] = {"local", "kubernetes", NULL};
static const struct shape BACKEND = {SHAPE_WORD, .words = BACKENDS};
static const struct field RISK_FIELDS[] = {
    {"low", &TIER, "The least tier for low risk.", false},
    {"medium", &TIER, "The least tier for medium risk.", false},
    {"high", &TIER, "The least tier for high risk.", false},
    {0},
};
static const struct shape RISKS = {SHAPE_RECORD, .fields = RISK_FIELDS};
static const struct field PRINCIPAL_FIELDS[] = {
    {"profiles", &NAMES, "The profiles that it may use.", false},
    {"ceiling", &SETTINGS, "Its own ceiling.", false},
    {0},
};
static const struct shape PRINCIPAL = {SHAPE_RECORD, .fields = PRINCIPAL_FIELDS};
static const struct shape PRINCIPALS = {SHAPE_MAP, .max = MAX_NAMES, .key = &NAME,
                                        .item = &PRINCIPAL};
static const struct field MANIFEST_FIELDS[] = {
    {"ceiling", &SETTINGS, "Manifest only: the most that any box may have.", false},
    {"risk", &RISKS, "Manifest only: the least isolation tier for each risk.", false},
    {"backend", &BACKEND, "Manifest only: where new boxes run; local by default.", false},
    {"kubernetes", &KUBERNETES_SHAPE, "Manifest only: the cluster, for that backend.", false},
    {"capacity", &CAPACITY_SHAPE, "Manifest only: when this machine is full, and spare boxes.",
     false},
    {"principals", &PRINCIPALS, "Manifest only: what the keys of each principal may use.", false},
    {"approvals", &APPROVALS_SHAPE,
     "Manifest only: how requests are announced, and how long they wait.", false},
    {"prices", &PRICES_SHAPE, "Manifest only: what models and other APIs cost.", false},
    {"cost", &COST_SHAPE, "Manifest only: what a box's time costs.", false},
    {"events", &EVENTS_SHAPE, "Manifest only: how long events are kept.", false},
    {"telemetry", &TELEMETRY_SHAPE, "Manifest only: where events are exported to.", false},
    {0},
};
static const struct shape MANIFEST = {SHAPE_RECORD, .min = 1, .fields = MANIFEST_FIELDS,
                                      .record = &POLICY, .check = kubernetes_check_manifest};

static int check(const json_t *root, enum document_kind kind, struct spot *fault, struct err *e)
{
    if (!root || json_is_null(root)) {
        err_set(e, &ERR_INVALID, "the file is empty");
        return err_remedy(e, "Start it with `version: 1`, followed by `profiles:`.");
    }
    if (kind == DOCUMENT_MANIFEST)
        return shape_check(&MANIFEST, root, "the manifest", fault, e);
    for (const struct field *field = MANIFEST_FIELDS; field->key; field++) {
        if (json_object_get(root, field->key)) {
            *fault = (struct spot){root, field->key, 0, true};
            err_set(e, &ERR_INVALID, "only the manifest can have `%s` at the top", field->key);
            return err_remedy(e, "Move it to manifest.yaml in HUTCH_HOME.");
        }
    }
    return shape_check(&POLICY, root, "the policy", fault, e);
}

json_t *policy_parse(struct slice yaml, const char *name, enum document_kind kind, struct err *e)
{
    AUTO_YAML_TREE struct yaml_tree tree = {.name = name ? name : "policy"};
    struct spot fault = {0};
    if (yaml_tree_read(&tree, yaml, e) < 0)
        return NULL;
    if (check(tree.root, kind, &fault, e) == 0)
        return json_incref(tree.root);
    yaml_tree_blame(&tree, fault, e);
    return NULL;
}

json_t *policy_schema(void)
{
    json_t *schema = shape_schema(&MANIFEST);
    json_object_set_new(schema, "title", json_string("hutch policy file or manifest"));
    return schema;
}
