/* NSS keeps PKCS #11 objects in one SQLite table, with a column for each attribute's number. An
 * anchor is two rows, the certificate and the trust in it. NSS signs the trust itself when it
 * first makes key4.db. Linking NSS for this would double the daemon's libraries. */
#include "daemon/furnish/anchors.h"

#include "base/mem.h"

#include <openssl/evp.h>
#include <sqlite3.h>

/* What NSS 3.12 had. Later ones add their own, but older ones cannot write without these. */
static const struct {
    uint32_t first, last;
} COLUMNS[] = {
    {0x0, 0x3},
    {0x10, 0x12},
    {0x80, 0x8b},
    {0x90, 0x90},
    {0x100, 0x10c},
    {0x110, 0x111},
    {0x120, 0x134},
    {0x160, 0x166},
    {0x170, 0x170},
    {0x180, 0x181},
    {0x200, 0x202},
    {0x210, 0x210},
    {0x300, 0x302},
    {0x400, 0x406},
    {0x480, 0x482},
    {0x500, 0x503},
    {0x40000211, 0x40000212},
    {0x80000001, 0x80000001},
    {0xce534351, 0xce534358},
    {0xce534364, 0xce534369},
    {0xce534373, 0xce534374},
    {0xce536351, 0xce536360},
    {0xce5363b4, 0xce5363b5},
    {0xd5a0db00, 0xd5a0db00},
};

/* class, token, private, modifiable, type; label, issuer, serial, subject, value */
static const char ADD_CERTIFICATE[] =
    "INSERT INTO nssPublic (id, a0, a1, a2, a170, a80, a3, a81, a82, a101, a11) "
    "VALUES (2 * ?1 + 1, x'00000001', x'01', x'00', x'01', x'00000000', ?2, ?3, ?4, ?5, ?6)";

/* class, token, private, modifiable, label, issuer, serial; trusted to vouch for servers and for
 * none of clients, code and mail; step-up, SHA-1, MD5 */
static const char ADD_TRUST[] =
    "INSERT INTO nssPublic (id, a0, a1, a2, a170, a3, a81, a82, ace536358, ace536359, ace53635a, "
    "ace53635b, ace536360, ace5363b4, ace5363b5) "
    "VALUES (2 * ?1 + 2, x'ce534353', x'01', x'00', x'01', ?2, ?3, ?4, x'ce534352', x'ce534353', "
    "x'ce534353', x'ce534353', x'00', ?5, ?6)";

enum { FIRST_BLOB = 2, BLOB_COUNT = 5 };

static bool make_table(sqlite3 *db)
{
    AUTO_BUF struct buf sql = {.max = KIB(8)};
    buf_printf(&sql, "PRAGMA page_size = 1024;"
                     "CREATE TABLE nssPublic (id PRIMARY KEY UNIQUE ON CONFLICT ABORT");
    for (size_t i = 0; i < ARRAY_LEN(COLUMNS); i++)
        for (uint32_t attribute = COLUMNS[i].first; attribute <= COLUMNS[i].last; attribute++)
            buf_printf(&sql, ", a%x", attribute);
    buf_printf(&sql, ")");
    return sqlite3_exec(db, buf_str(&sql), NULL, NULL, NULL) == SQLITE_OK;
}

static bool insert(sqlite3 *db, const char *sql, size_t index, const struct slice blobs[BLOB_COUNT])
{
    sqlite3_stmt *statement = NULL;
    bool ok = sqlite3_prepare_v2(db, sql, -1, &statement, NULL) == SQLITE_OK &&
              sqlite3_bind_int64(statement, 1, (int64_t)index) == SQLITE_OK;
    for (int i = 0; ok && i < BLOB_COUNT; i++)
        ok = blobs[i].len && sqlite3_bind_blob64(statement, FIRST_BLOB + i, blobs[i].ptr,
                                                 blobs[i].len, SQLITE_STATIC) == SQLITE_OK;
    ok = ok && sqlite3_step(statement) == SQLITE_DONE;
    sqlite3_finalize(statement);
    return ok;
}

static struct slice name_der(const X509_NAME *name)
{
    struct slice der = {0};
    X509_NAME_get0_der(name, &der.ptr, &der.len);
    return der;
}

/* Zeros where the system forbids the algorithm; NSS compares only the SHA-1. */
static struct slice digest(struct slice der, const EVP_MD *type, uint8_t out[EVP_MAX_MD_SIZE])
{
    EVP_Digest(der.ptr, der.len, out, NULL, type, NULL);
    return slice_of(out, (size_t)EVP_MD_get_size(type));
}

static bool add_anchor(sqlite3 *db, size_t index, struct slice der)
{
    X509 *certificate = anchor_parse(der);
    if (!certificate)
        return false;
    uint8_t *serial_der = NULL, sha1[EVP_MAX_MD_SIZE] = {0}, md5[EVP_MAX_MD_SIZE] = {0};
    int serial_len = i2d_ASN1_INTEGER(X509_get0_serialNumber(certificate), &serial_der);
    AUTO_FREE char *label = mem_format("hutch %zu", index);
    struct slice blobs[BLOB_COUNT] = {
        slice_str(label),
        name_der(X509_get_issuer_name(certificate)),
        slice_of(serial_der, serial_len > 0 ? (size_t)serial_len : 0),
        name_der(X509_get_subject_name(certificate)),
        der,
    };
    bool ok = insert(db, ADD_CERTIFICATE, index, blobs);
    blobs[3] = digest(der, EVP_sha1(), sha1);
    blobs[4] = digest(der, EVP_md5(), md5);
    ok = ok && insert(db, ADD_TRUST, index, blobs);
    OPENSSL_free(serial_der);
    X509_free(certificate);
    return ok;
}

int anchors_write_nss(struct buf *out, const struct anchors *own, struct err *e)
{
    sqlite3 *db = NULL;
    bool ok = sqlite3_open(":memory:", &db) == SQLITE_OK && make_table(db);
    for (size_t i = 0; ok && i < own->count; i++)
        ok = add_anchor(db, i, own->der[i]);
    sqlite3_int64 len = 0;
    uint8_t *bytes = ok ? sqlite3_serialize(db, "main", &len, 0) : NULL;
    ok = bytes && buf_append(out, bytes, (size_t)len);
    if (!ok)
        err_set(e, &ERR_INTERNAL, "cannot make the box's NSS database: %s", sqlite3_errmsg(db));
    sqlite3_free(bytes);
    sqlite3_close(db);
    return ok ? 0 : -1;
}
