/* exec_driver.c: times /usr/bin/true by fork and exec, through a chain of processes that do nothing
 * else, and through the API on one connection.
 *
 * Usage: exec_driver SOCKET BOX ROUNDS. Prints "bare MS", "chain MS" or "api MS" for every run. It
 * is in C and static so that no side pays for a large client. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PROGRAM "/usr/bin/true"
/* Runs come in bursts, so that work that the daemon puts off delays its own next run. */
#define BURST 20
/* In the places of daemon, guest and supervisor. */
#define LINKS 3

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static double time_bare(void)
{
    double started = now_ms();
    pid_t pid = fork();
    if (pid == 0) {
        execve(PROGRAM, (char *[]){PROGRAM, NULL}, (char *[]){NULL});
        _exit(127);
    }
    int status = 0;
    if (pid < 0 || waitpid(pid, &status, 0) < 0 || status != 0)
        errx(1, "cannot run %s", PROGRAM);
    return now_ms() - started;
}

static double time_chain(int fd)
{
    char byte = 0;
    double started = now_ms();
    if (write(fd, &byte, 1) != 1 || read(fd, &byte, 1) != 1)
        errx(1, "the chain is broken");
    return now_ms() - started;
}

/* The new process passes each byte to `next` and back; with no next, it runs the program. */
static int add_link(int next)
{
    int pair[2];
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0 ? -1 : fork();
    if (pid < 0)
        err(1, "start the chain");
    close(pair[pid ? 1 : 0]);
    if (pid)
        return pair[0];
    for (char byte; read(pair[1], &byte, 1) == 1;) {
        (void)(next < 0 ? time_bare() : time_chain(next));
        if (write(pair[1], &byte, 1) != 1)
            break;
    }
    _exit(0);
}

/* The body of a response, or NULL if not all of it is here yet. */
static const char *whole_body(const char *response)
{
    static const char header[] = "\r\nContent-Length:";
    const char *gap = strstr(response, "\r\n\r\n");
    if (!gap)
        return NULL;
    const char *length = strcasestr(response, header);
    if (!length || length > gap)
        errx(1, "a response has no Content-Length: %s", response);
    return strlen(gap + 4) >= strtoul(length + strlen(header), NULL, 10) ? gap + 4 : NULL;
}

static double time_api(int fd, const char *request)
{
    char response[8192];
    size_t len = 0;
    const char *body = NULL;
    double started = now_ms();
    if (write(fd, request, strlen(request)) != (ssize_t)strlen(request))
        err(1, "send the request");
    while (!body) {
        ssize_t got = read(fd, response + len, sizeof response - 1 - len);
        if (got <= 0)
            errx(1, "the response was cut short or is too long");
        len += (size_t)got;
        response[len] = '\0';
        body = whole_body(response);
    }
    double elapsed = now_ms() - started;
    static const char key[] = "\"exit_code\":";
    const char *exit_code = strstr(body, key);
    if (!exit_code || strtol(exit_code + strlen(key), NULL, 10) != 0)
        errx(1, "the command failed: %s", response);
    return elapsed;
}

static int connect_to(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        errx(1, "%s is too long for a socket; set a shorter TMPDIR", path);
    memcpy(address.sun_path, path, strlen(path) + 1);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        err(1, "connect to %s", path);
    return fd;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: exec_driver SOCKET BOX ROUNDS");
    static const char command[] = "{\"argv\":[\"" PROGRAM "\"]}";
    char request[512];
    snprintf(request, sizeof request,
             "POST /v1/boxes/%.64s/exec HTTP/1.1\r\nHost: localhost\r\n"
             "Content-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s",
             argv[2], strlen(command), command);
    int chain = -1;
    for (int i = 0; i < LINKS; i++)
        chain = add_link(chain);
    int fd = connect_to(argv[1]);
    for (long rounds = strtol(argv[3], NULL, 10); rounds > 0; rounds--) {
        for (int i = 0; i < BURST; i++)
            printf("bare %f\n", time_bare());
        for (int i = 0; i < BURST; i++)
            printf("chain %f\n", time_chain(chain));
        for (int i = 0; i < BURST; i++)
            printf("api %f\n", time_api(fd, request));
    }
    return 0;
}
