/* The SQL function event_link(PREVIOUS_LINK, EVENT_COLUMNS), which is the chain's one definition.
 */
#include "daemon/store/chain.h"

#include "daemon/store/db.h"

#include <endian.h>
#include <openssl/evp.h>
#include <string.h>

enum { LINK_SIZE = sizeof(uint64_t) + CHAIN_HASH_SIZE, LINK_ARGUMENTS = 12 };

static bool add_column(EVP_MD_CTX *hash, sqlite3_value *column)
{
    uint8_t kind = (uint8_t)sqlite3_value_type(column);
    const unsigned char *text = sqlite3_value_text(column);
    size_t len = (size_t)sqlite3_value_bytes(column);
    uint64_t ordered = htobe64(len);
    return EVP_DigestUpdate(hash, &kind, 1) && EVP_DigestUpdate(hash, &ordered, sizeof ordered) &&
           EVP_DigestUpdate(hash, text, len);
}

static void event_link(sqlite3_context *call, int count, sqlite3_value **arguments)
{
    static EVP_MD *sha256;
    sha256 = sha256 ? sha256 : EVP_MD_fetch(NULL, "SHA256", NULL);
    uint8_t link[LINK_SIZE] = {0}, *digest = link + sizeof(uint64_t);
    const void *previous = sqlite3_value_blob(arguments[0]);
    if (sqlite3_value_bytes(arguments[0]) == LINK_SIZE)
        memcpy(link, previous, LINK_SIZE);
    uint64_t seq = htobe64((uint64_t)sqlite3_value_int64(arguments[1]));
    memcpy(link, &seq, sizeof seq);

    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    bool ok = hash && EVP_DigestInit_ex(hash, sha256, NULL) &&
              EVP_DigestUpdate(hash, digest, CHAIN_HASH_SIZE);
    for (int i = 1; ok && i < count; i++)
        ok = add_column(hash, arguments[i]);
    if (ok && EVP_DigestFinal_ex(hash, digest, NULL))
        sqlite3_result_blob(call, link, LINK_SIZE, SQLITE_TRANSIENT);
    else
        sqlite3_result_error(call, "OpenSSL cannot compute SHA-256", -1);
    EVP_MD_CTX_free(hash);
}

int db_define_event_link(sqlite3 *connection)
{
    return sqlite3_create_function(connection, "event_link", LINK_ARGUMENTS,
                                   SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL, event_link, NULL,
                                   NULL);
}
