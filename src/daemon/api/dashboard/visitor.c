/* Asks the kernel whose socket is at the other end of a connection over IPv4 loopback. */
#include "daemon/api/dashboard/dashboard.h"

#include "base/fd.h"
#include "daemon/core/access/logins.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

uid_t dashboard_find_visitor(int fd)
{
    struct sockaddr_in ours = {0}, theirs = {0};
    if (getsockname(fd, (struct sockaddr *)&ours, &(socklen_t){sizeof ours}) < 0 ||
        getpeername(fd, (struct sockaddr *)&theirs, &(socklen_t){sizeof theirs}) < 0 ||
        ours.sin_family != AF_INET)
        return LOGIN_ANY_USER;
    const struct {
        struct nlmsghdr head;
        struct inet_diag_req_v2 body;
    } question = {{.nlmsg_len = sizeof question,
                   .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                   .nlmsg_flags = NLM_F_REQUEST},
                  {.sdiag_family = AF_INET,
                   .sdiag_protocol = IPPROTO_TCP,
                   .idiag_states = ~0U,
                   .id = {theirs.sin_port,
                          ours.sin_port,
                          {theirs.sin_addr.s_addr},
                          {ours.sin_addr.s_addr},
                          .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
    struct {
        struct nlmsghdr head;
        struct inet_diag_msg body;
    } answer;
    AUTO_FD int kernel =
        socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
    /* A socket that is closing no longer has its owner, and would pass for root's. */
    bool is_known = send(kernel, &question, sizeof question, 0) > 0 &&
                    recv(kernel, &answer, sizeof answer, 0) == sizeof answer &&
                    answer.head.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                    answer.body.idiag_state == TCP_ESTABLISHED;
    return is_known ? answer.body.idiag_uid : LOGIN_ANY_USER;
}
