#include "support.h"

#include "image/image.h"

#define HEX "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define DIGEST "'digest':'sha256:" HEX "'"
#define CONFIG "'config':{'mediaType':'" MEDIA_OCI_CONFIG "'," DIGEST ",'size':2}"
#define WITH_LAYER(members) "{'schemaVersion':2," CONFIG ",'layers':[{" members "}]}"
#define LAYER_TYPE "'mediaType':'" MEDIA_OCI_LAYER "'"
#define ENTRY(size, platform)                                                                      \
    "{'mediaType':'" MEDIA_OCI_MANIFEST "'," DIGEST ",'size':" #size ",'platform':{" platform "}}"
#define ROOTFS "'rootfs':{'type':'layers','diff_ids':['sha256:" HEX "']}"

/* With double quotes for single ones, and this machine's architecture for each "@". */
static struct slice json(const char *text)
{
    static struct buf out = {.max = 1 << 16};
    buf_consume(&out, out.len);
    for (; *text; text++)
        if (*text == '@')
            buf_printf(&out, "%s", MANIFEST_ARCHITECTURE);
        else
            buf_append(&out, *text == '\'' ? "\"" : text, 1);
    return buf_slice(&out);
}

static void a_manifest_is_read_strictly(void **state)
{
    struct manifest m;
    struct descriptor next;
    struct err e;
    struct slice good = json(WITH_LAYER(
        "'mediaType':'application/vnd.docker.image.rootfs.diff.tar.gzip','size':7," DIGEST));
    assert_int_equal(manifest_examine(good, &m, &next, &e), 0);
    assert_int_equal(m.layers[0].size, 7);
    assert_string_equal(m.layers[0].media_type, MEDIA_OCI_LAYER "+gzip");
    static const char *const bad[][2] = {
        {"[]", "not a JSON object"},
        {"{'schemaVersion':2,'schemaVersion':2}", "duplicate"},
        {"{'schemaVersion':1}", "schema version"},
        {"{'schemaVersion':2,'manifests':[],'layers':[]}", "both an index and an image"},
        {"{'schemaVersion':2,'mediaType':'" MEDIA_OCI_INDEX "'," CONFIG "}", "does not fit"},
        {"{'schemaVersion':2,'config':{'mediaType':'a/chart'}}", "no container image"},
        {"{'schemaVersion':2," CONFIG "}", "no list of layers"},
        {WITH_LAYER(LAYER_TYPE ",'size':1,'digest':'sha256:../../etc/passwd'"), "no SHA-256"},
        {WITH_LAYER(LAYER_TYPE ",'size':1,'digest':'sha256:" HEX "\\u0000x'"), "no SHA-256"},
        {WITH_LAYER(LAYER_TYPE ",'size':1,'digest':'sha512:" HEX "'"), "no SHA-256"},
        {WITH_LAYER(LAYER_TYPE ",'size':-1," DIGEST), "no valid size"},
        {WITH_LAYER(LAYER_TYPE ",'size':1.0," DIGEST), "no valid size"},
        {WITH_LAYER(LAYER_TYPE ",'size':68719476737," DIGEST), "larger than the limit"},
        {WITH_LAYER("'mediaType':'" MEDIA_OCI_LAYER "+encrypted','size':1," DIGEST), "unsupported"},
    };
    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        assert_int_equal(manifest_examine(json(bad[i][0]), &m, &next, &e), -1);
        assert_error(e, ERR_BAD_IMAGE, bad[i][1]);
    }
}

#define UNSHARED "application/vnd.oci.image.layer.nondistributable.v1.tar"

static void a_non_distributable_layer_keeps_its_type(void **state)
{
    struct manifest m;
    struct descriptor next;
    struct err e;
    struct slice text = json(WITH_LAYER("'mediaType':'" UNSHARED "+gzip','size':7," DIGEST));
    assert_int_equal(manifest_examine(text, &m, &next, &e), 0);
    assert_string_equal(m.layers[0].media_type, UNSHARED "+gzip");
}

#define FOREIGN                                                                                    \
    ENTRY(1, "'os':'windows','architecture':'@'")                                                  \
    "," ENTRY(2, "'os':'linux','architecture':'s390x'")
#define DEMANDING ENTRY(3, "'os':'linux','architecture':'@','variant':'v9'")
#define PLAIN ENTRY(4, "'os':'linux','architecture':'@'")

static void an_index_gives_the_plainest_entry_for_this_machine(void **state)
{
    struct manifest m;
    struct descriptor next;
    struct err e;
    struct slice all =
        json("{'schemaVersion':2,'manifests':[" FOREIGN "," DEMANDING "," PLAIN "]}");
    assert_int_equal(manifest_examine(all, &m, &next, &e), 1);
    assert_int_equal(next.size, 4);
    assert_int_equal(
        manifest_examine(json("{'schemaVersion':2,'manifests':[" FOREIGN "]}"), &m, &next, &e), -1);
    assert_error(e, ERR_BAD_IMAGE, "linux/s390x");
}

#define VARIANT(size, name) ENTRY(size, "'os':'linux','architecture':'@','variant':'" name "'")
#define TYPED(size, type)                                                                          \
    "{'mediaType':'" MEDIA_OCI_MANIFEST "'," DIGEST ",'size':" #size ",'artifactType':'" type "'}"

static uint64_t size_of_choice(const char *entries)
{
    struct manifest m;
    struct descriptor next;
    struct err e;
    AUTO_FREE char *index = mem_format("{'schemaVersion':2,'manifests':[%s]}", entries);
    assert_int_equal(manifest_examine(json(index), &m, &next, &e), 1);
    return next.size;
}

static void an_index_gives_the_lowest_variant_and_no_artifact(void **state)
{
    assert_int_equal(size_of_choice(VARIANT(1, "v9.1") "," VARIANT(2, "v8.2") "," DEMANDING), 2);
    assert_int_equal(size_of_choice(VARIANT(1, "v9") "," DEMANDING), 1);
    assert_int_equal(
        size_of_choice(TYPED(1, "application/spdx+json") "," TYPED(2, MEDIA_OCI_CONFIG)), 2);
}

static void a_configuration_yields_only_checked_settings(void **state)
{
    AUTO_CONFIG struct config c = {0};
    struct err e;
    struct slice good =
        json("{" ROOTFS ",'config':{'Env':['A=b'],'Cmd':null,'User':'','Volumes':{}}}");
    assert_int_equal(config_parse(good, 1, &c, &e), 0);
    AUTO_BUF struct buf text = {.max = 100};
    json_write(&text, c.settings);
    assert_text(buf_slice(&text), "{\"Env\":[\"A=b\"]}");
    static const char *const bad[][2] = {
        {"{'rootfs':{'type':'layers','diff_ids':[]}}", "does not list"},
        {"{'rootfs':{'type':'layers','diff_ids':[1]}}", "diff_id"},
        {"{" ROOTFS ",'os':'windows'}", "is for windows"},
        {"{" ROOTFS ",'config':[]}", "not an object"},
        {"{" ROOTFS ",'config':{'User':0}}", "User"},
        {"{" ROOTFS ",'config':{'Env':['A=\\u0000']}}", "Env"},
    };
    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        assert_int_equal(config_parse(json(bad[i][0]), 1, &(struct config){0}, &e), -1);
        assert_error(e, ERR_BAD_IMAGE, bad[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_manifest_is_read_strictly),
        cmocka_unit_test(a_non_distributable_layer_keeps_its_type),
        cmocka_unit_test(an_index_gives_the_plainest_entry_for_this_machine),
        cmocka_unit_test(an_index_gives_the_lowest_variant_and_no_artifact),
        cmocka_unit_test(a_configuration_yields_only_checked_settings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
