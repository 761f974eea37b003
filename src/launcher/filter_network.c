#include "launcher/filter_network.h"

#include <errno.h>
#include <linux/netlink.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <stdbool.h>

static void refuse_options(struct rules *rules, int number, int level, int first, int last)
{
    for (int option = first; option <= last; option++)
        add(rules, SCMP_ACT_ERRNO(EPERM), number, 2,
            (const struct scmp_arg_cmp[]){int_is(1, (uint64_t)level), int_is(2, (uint64_t)option)});
}

static bool only_reads(unsigned long request)
{
    static const unsigned long reads[] = {
        SIOCGIFNAME,    SIOCGIFCONF,   SIOCGIFFLAGS, SIOCGIFADDR,   SIOCGIFDSTADDR,
        SIOCGIFBRDADDR, SIOCGIFMETRIC, SIOCGIFMTU,   SIOCGIFHWADDR, SIOCGIFNETMASK,
        SIOCGIFINDEX,   SIOCGIFTXQLEN, SIOCOUTQNSD,
    };
    for (size_t i = 0; i < ARRAY_LEN(reads); i++)
        if (reads[i] == request)
            return true;
    return false;
}

void filter_out_network_admin(struct rules *rules)
{
    add(rules, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(socket), 2,
        (const struct scmp_arg_cmp[]){int_is(0, AF_NETLINK), int_is(2, NETLINK_ROUTE)});
    enum { BLOCK = 16, FIRST_BLOCK = 0x8950, END_OF_SOCKET_REQUESTS = 0x8a00 };
    for (unsigned long request = SIOCADDRT; request < FIRST_BLOCK; request++)
        if (!only_reads(request))
            add_when(rules, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ioctl), int_is(1, request));
    for (unsigned long block = FIRST_BLOCK; block < END_OF_SOCKET_REQUESTS; block += BLOCK)
        add_when(rules, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ioctl),
                 masked(1, UINT32_MAX - (BLOCK - 1), block));
    /* By number, since the kernel's headers for them clash with the C library's. */
    static const struct {
        int level, first, last;
    } options[] = {
        {IPPROTO_IP, IP_IPSEC_POLICY, IP_XFRM_POLICY},
        {IPPROTO_IP, 64, 67},     /* iptables */
        {IPPROTO_IP, 83, 83},     /* ipset */
        {IPPROTO_IP, 96, 99},     /* arptables */
        {IPPROTO_IP, 128, 131},   /* ebtables */
        {IPPROTO_IP, 1152, 1167}, /* IPVS */
        {IPPROTO_IPV6, IPV6_IPSEC_POLICY, IPV6_XFRM_POLICY},
        {IPPROTO_IPV6, 64, 65}, /* ip6tables, on both sides of the traffic class's two */
        {IPPROTO_IPV6, 68, 69},
    };
    for (size_t i = 0; i < 2 * ARRAY_LEN(options); i++)
        refuse_options(rules, i % 2 ? SCMP_SYS(getsockopt) : SCMP_SYS(setsockopt),
                       options[i / 2].level, options[i / 2].first, options[i / 2].last);
}
