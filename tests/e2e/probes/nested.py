"""Enters a user and a network namespace of its own, and prints how each call fares there.

The arguments are empty or invalid, so a call that gets past the filter changes nothing."""

import ctypes
import errno
import fcntl
import json
import os
import socket

USER, NET, PID = 0x10000000, 0x40000000, 0x20000000
MOUNT, IPC, UTS, CGROUP, TIME = 0x20000, 0x8000000, 0x4000000, 0x2000000, 0x80
libc = ctypes.CDLL(None, use_errno=True)


def checked(status):
    if status < 0:
        raise OSError(ctypes.get_errno(), "")


def ioctl(request):
    fcntl.ioctl(socket.socket(), request, bytes(256))


def option(level, name):
    family = socket.AF_INET6 if level == socket.IPPROTO_IPV6 else socket.AF_INET
    socket.socket(family).setsockopt(level, name, 0)


CALLS = {
    "pid namespace": lambda: checked(libc.unshare(PID)),
    "chroot": lambda: os.chroot("/"),
    "list interfaces": lambda: ioctl(0x8912),
    "type of service": lambda: option(socket.IPPROTO_IP, socket.IP_TOS),
    "mount namespace": lambda: checked(libc.unshare(MOUNT)),
    "ipc namespace": lambda: checked(libc.unshare(IPC)),
    "uts namespace": lambda: checked(libc.unshare(UTS)),
    "cgroup namespace": lambda: checked(libc.unshare(CGROUP)),
    "time namespace": lambda: checked(libc.unshare(TIME)),
    "mount": lambda: checked(libc.mount(None, None, None, 0, None)),
    "setns": lambda: checked(libc.setns(-1, 0)),
    "routing netlink": lambda: socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 0),
    "nftables": lambda: socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 12),
    "packet socket": lambda: socket.socket(socket.AF_PACKET, socket.SOCK_RAW),
    "raw socket": lambda: socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_UDP),
    "interface flags": lambda: ioctl(0x8914),
    "ethtool": lambda: ioctl(0x8946),
    "tunnel": lambda: ioctl(0x89F1),
    "iptables": lambda: option(socket.IPPROTO_IP, 64),
    "ip6tables": lambda: option(socket.IPPROTO_IPV6, 64),
    "ipsec": lambda: option(socket.IPPROTO_IP, 17),
}


def outcome(call):
    try:
        call()
    except OSError as error:
        return errno.errorcode[error.errno]
    return "ok"


checked(libc.unshare(USER | NET))
print(json.dumps({name: outcome(call) for name, call in CALLS.items()}))
