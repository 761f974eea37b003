/* In nft's language:
 *
 *   table ip hutch {
 *     chain screen {
 *       type filter hook output priority raw
 *       ip daddr 127.0.0.0/8 th sport != DOOR_REDIRECT_PORT notrack
 *       OUTWARD ip protocol != tcp drop
 *     }
 *     chain divert {
 *       type nat hook output priority dstnat
 *       OUTWARD ip protocol tcp redirect to :DOOR_REDIRECT_PORT
 *     }
 *   }
 *
 * where OUTWARD is `ip daddr != 127.0.0.0/8 ip daddr != DOOR_BOX_ADDRESS`. A drop in this hook
 * fails the sender's call with EPERM. */
#include "walls/redirect.h"

#include "base/mem.h"
#include "walls/netlink.h"
#include "wire/door.h"

#include <netinet/in.h>
#include <netinet/ip.h>

#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter_ipv4.h>
#include <linux/netlink.h>

#define TABLE "hutch"
#define SCREEN "screen"
#define DIVERT "divert"

struct field {
    uint32_t base, offset, width;
};

static const struct field PROTOCOL = {NFT_PAYLOAD_NETWORK_HEADER, offsetof(struct ip, ip_p), 1};
static const struct field DESTINATION = {NFT_PAYLOAD_NETWORK_HEADER, offsetof(struct ip, ip_dst),
                                         4};
static const struct field DESTINATION_NET = {NFT_PAYLOAD_NETWORK_HEADER,
                                             offsetof(struct ip, ip_dst), 1};
static const struct field SOURCE_PORT = {NFT_PAYLOAD_TRANSPORT_HEADER, 0, 2};

static size_t begin_change(struct buf *m, uint16_t type)
{
    struct nfgenmsg header = {.nfgen_family = NFPROTO_IPV4};
    return netlink_begin(m, NFNL_SUBSYS_NFTABLES << 8 | type, NLM_F_CREATE | NLM_F_APPEND,
                         slice_of(&header, sizeof header));
}

static void put_batch_mark(struct buf *m, uint16_t type)
{
    struct nfgenmsg header = {.res_id = htons(NFNL_SUBSYS_NFTABLES)};
    netlink_end(m, netlink_begin(m, type, 0, slice_of(&header, sizeof header)));
}

static void put_table(struct buf *m)
{
    size_t change = begin_change(m, NFT_MSG_NEWTABLE);
    netlink_put_str(m, NFTA_TABLE_NAME, TABLE);
    netlink_end(m, change);
}

static void put_chain(struct buf *m, const char *name, const char *type, int priority)
{
    size_t change = begin_change(m, NFT_MSG_NEWCHAIN);
    netlink_put_str(m, NFTA_CHAIN_TABLE, TABLE);
    netlink_put_str(m, NFTA_CHAIN_NAME, name);
    netlink_put_str(m, NFTA_CHAIN_TYPE, type);
    size_t hook = netlink_begin_nest(m, NFTA_CHAIN_HOOK);
    netlink_put_be32(m, NFTA_HOOK_HOOKNUM, NF_INET_LOCAL_OUT);
    netlink_put_be32(m, NFTA_HOOK_PRIORITY, (uint32_t)priority);
    netlink_end_nest(m, hook);
    netlink_end(m, change);
}

static void put_rule(struct buf *m, const char *chain, void (*put_steps)(struct buf *m))
{
    size_t change = begin_change(m, NFT_MSG_NEWRULE);
    netlink_put_str(m, NFTA_RULE_TABLE, TABLE);
    netlink_put_str(m, NFTA_RULE_CHAIN, chain);
    size_t steps = netlink_begin_nest(m, NFTA_RULE_EXPRESSIONS);
    put_steps(m);
    netlink_end_nest(m, steps);
    netlink_end(m, change);
}

struct step {
    size_t element, data;
};

static struct step begin_step(struct buf *m, const char *name)
{
    size_t element = netlink_begin_nest(m, NFTA_LIST_ELEM);
    netlink_put_str(m, NFTA_EXPR_NAME, name);
    return (struct step){element, netlink_begin_nest(m, NFTA_EXPR_DATA)};
}

static void end_step(struct buf *m, struct step step)
{
    netlink_end_nest(m, step.data);
    netlink_end_nest(m, step.element);
}

static void put_value(struct buf *m, uint16_t type, size_t width, uint32_t value)
{
    uint32_t leading = htonl(value << 8 * (sizeof value - width));
    size_t data = netlink_begin_nest(m, type);
    netlink_put(m, NFTA_DATA_VALUE, slice_of(&leading, width));
    netlink_end_nest(m, data);
}

static void require(struct buf *m, struct field field, enum nft_cmp_ops relation, uint32_t value)
{
    struct step load = begin_step(m, "payload");
    netlink_put_be32(m, NFTA_PAYLOAD_DREG, NFT_REG_1);
    netlink_put_be32(m, NFTA_PAYLOAD_BASE, field.base);
    netlink_put_be32(m, NFTA_PAYLOAD_OFFSET, field.offset);
    netlink_put_be32(m, NFTA_PAYLOAD_LEN, field.width);
    end_step(m, load);

    struct step compare = begin_step(m, "cmp");
    netlink_put_be32(m, NFTA_CMP_SREG, NFT_REG_1);
    netlink_put_be32(m, NFTA_CMP_OP, relation);
    put_value(m, NFTA_CMP_DATA, field.width, value);
    end_step(m, compare);
}

static void require_outward(struct buf *m)
{
    require(m, DESTINATION_NET, NFT_CMP_NEQ, IN_LOOPBACKNET);
    require(m, DESTINATION, NFT_CMP_NEQ, DOOR_BOX_ADDRESS);
}

/* The guest's answers to a program that bound 127.0.0.1 before it connected must be tracked. */
static void leave_loopback_untracked(struct buf *m)
{
    require(m, DESTINATION_NET, NFT_CMP_EQ, IN_LOOPBACKNET);
    require(m, SOURCE_PORT, NFT_CMP_NEQ, DOOR_REDIRECT_PORT);
    end_step(m, begin_step(m, "notrack"));
}

static void drop_all_but_tcp(struct buf *m)
{
    require_outward(m);
    require(m, PROTOCOL, NFT_CMP_NEQ, IPPROTO_TCP);
    struct step drop = begin_step(m, "immediate");
    netlink_put_be32(m, NFTA_IMMEDIATE_DREG, NFT_REG_VERDICT);
    size_t data = netlink_begin_nest(m, NFTA_IMMEDIATE_DATA);
    size_t verdict = netlink_begin_nest(m, NFTA_DATA_VERDICT);
    netlink_put_be32(m, NFTA_VERDICT_CODE, NF_DROP);
    netlink_end_nest(m, verdict);
    netlink_end_nest(m, data);
    end_step(m, drop);
}

static void redirect_tcp(struct buf *m)
{
    require_outward(m);
    require(m, PROTOCOL, NFT_CMP_EQ, IPPROTO_TCP);
    struct step port = begin_step(m, "immediate");
    netlink_put_be32(m, NFTA_IMMEDIATE_DREG, NFT_REG_1);
    put_value(m, NFTA_IMMEDIATE_DATA, sizeof(in_port_t), DOOR_REDIRECT_PORT);
    end_step(m, port);

    struct step redirect = begin_step(m, "redir");
    netlink_put_be32(m, NFTA_REDIR_REG_PROTO_MIN, NFT_REG_1);
    end_step(m, redirect);
}

int redirect_install(void)
{
    AUTO_BUF struct buf m = {.max = KIB(4)};
    put_batch_mark(&m, NFNL_MSG_BATCH_BEGIN);
    put_table(&m);
    put_chain(&m, SCREEN, "filter", NF_IP_PRI_RAW);
    put_rule(&m, SCREEN, leave_loopback_untracked);
    put_rule(&m, SCREEN, drop_all_but_tcp);
    put_chain(&m, DIVERT, "nat", NF_IP_PRI_NAT_DST);
    put_rule(&m, DIVERT, redirect_tcp);
    put_batch_mark(&m, NFNL_MSG_BATCH_END);
    return netlink_request(NETLINK_NETFILTER, &m);
}
