/* sudo.h: sudo without setuid. The client is this program under that name; it asks the guest, which
 * alone decides, to run the command.
 *
 * On an abstract stream socket the client sends a parcel: GF_USER, GF_PID, GF_ENV... and GF_ARG...
 * (none only asks whether it would be permitted), with its stdio and either GF_CWD or its directory
 * as the fourth descriptor. GF_ROWS says that stdin is a new terminal for the command. After that,
 * each byte is a signal for the command. The guest sends one message and closes: GF_EXIT_CODE,
 * GF_SIGNAL or an error. If the client goes first, all that the command started is killed. */
#pragma once

#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>

#define SUDO_SOCKET_NAME "\0hutch-sudo"
#define SUDO_ADDRESS ((struct sockaddr_un){AF_UNIX, SUDO_SOCKET_NAME})
#define SUDO_ADDRESS_SIZE (offsetof(struct sockaddr_un, sun_path) + sizeof SUDO_SOCKET_NAME - 1)

int sudo_server_init(void);
int sudo_client_main(char **argv);
