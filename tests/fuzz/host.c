/* A host that is accepted is safe to show, reads back as itself, and is an address to the C library
 * only if it is one to us. */
#include "fuzz.h"

#include "wire/host.h"

#include <arpa/inet.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct host_name host, again;
    uint16_t port, port_again;
    struct err e;
    bool is_bare = host_parse(slice_of(data, size), &again, &e) == 0;
    if (host_parse_with_port(slice_of(data, size), &host, &port, &e) < 0) {
        assert(!is_bare && e.kind == &ERR_INVALID);
        return 0;
    }
    assert(is_bare ? port == 0 && host_equals(&host, &again) : port != 0);
    assert(!memchr(data, '\0', size) && host.text[0] && host.text[0] != '-');
    assert(!host.text[strspn(host.text, "abcdefghijklmnopqrstuvwxyz0123456789._-:")]);
    struct in_addr lenient;
    assert(!inet_aton(host.text, &lenient) == (host.address.family != ADDRESS_V4));
    struct host_text text = host_format(&host, port);
    int result = host_parse_with_port(slice_str(text.text), &again, &port_again, &e);
    assert(result == 0 && port == port_again && host_equals(&host, &again));
    assert(address_equals(&host.address, &again.address) && !host_is_beneath(&host, &again));
    assert(host_classify(&host) == host_classify(&again));
    return 0;
}
