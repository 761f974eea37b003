#include "walls/network.h"

#include "base/mem.h"
#include "walls/netlink.h"
#include "walls/redirect.h"
#include "wire/door.h"

#include <net/if.h>

#include <linux/rtnetlink.h>

enum {
    LOOPBACK_INDEX = 1,            /* in every namespace */
    HOSTNAME_ADDRESS = 0x7f000101, /* as in the box's /etc/hosts */
};

static void put_link_up(struct buf *m)
{
    struct ifinfomsg link = {
        .ifi_index = LOOPBACK_INDEX, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    netlink_end(m, netlink_begin(m, RTM_SETLINK, 0, slice_of(&link, sizeof link)));
}

static void put_address(struct buf *m, uint32_t address, uint8_t prefix, uint8_t scope)
{
    struct ifaddrmsg header = {.ifa_family = AF_INET,
                               .ifa_prefixlen = prefix,
                               .ifa_scope = scope,
                               .ifa_index = LOOPBACK_INDEX};
    size_t change = netlink_begin(m, RTM_NEWADDR, NLM_F_CREATE, slice_of(&header, sizeof header));
    netlink_put_be32(m, IFA_LOCAL, address);
    netlink_end(m, change);
}

static void put_default_route(struct buf *m)
{
    struct rtmsg header = {.rtm_family = AF_INET,
                           .rtm_table = RT_TABLE_MAIN,
                           .rtm_protocol = RTPROT_BOOT,
                           .rtm_scope = RT_SCOPE_LINK,
                           .rtm_type = RTN_UNICAST};
    const uint32_t interface = LOOPBACK_INDEX;
    size_t change = netlink_begin(m, RTM_NEWROUTE, NLM_F_CREATE, slice_of(&header, sizeof header));
    netlink_put(m, RTA_OIF, slice_of(&interface, sizeof interface));
    netlink_put_be32(m, RTA_PREFSRC, DOOR_BOX_ADDRESS);
    netlink_end(m, change);
}

int network_add_own_address(void)
{
    AUTO_BUF struct buf m = {.max = KIB(1)};
    put_address(&m, HOSTNAME_ADDRESS, 8, RT_SCOPE_HOST);
    return netlink_request(NETLINK_ROUTE, &m);
}

int network_start(bool *redirects)
{
    AUTO_BUF struct buf m = {.max = KIB(1)};
    put_link_up(&m);
    /* With 127.0.0.1 alone, the C library decides that there is no IPv4 and resolves nothing. */
    put_address(&m, HOSTNAME_ADDRESS, 8, RT_SCOPE_HOST);
    *redirects = *redirects && redirect_install() == 0;
    if (*redirects) {
        /* Routing comes first: without a route, a connection would never meet the rule. */
        put_address(&m, DOOR_BOX_ADDRESS, 16, RT_SCOPE_UNIVERSE);
        put_default_route(&m);
    }
    return netlink_request(NETLINK_ROUTE, &m);
}
