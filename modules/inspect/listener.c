/* listener.c: the server's socket. */
#include "inspect.h"

#include <netdb.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { BACKLOG = 64 };

static int listen_at(struct listener *listener, const void *address, socklen_t size) {
    int family = ((const struct sockaddr *)address)->sa_family;
    listener->fd =
        gort__inspect_lift(socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (listener->fd < 0) {
        return -errno;
    }
    /* Linux gives the file of a Unix socket the mode that the socket had. */
    int prepared = family == AF_UNIX
                       ? fchmod(listener->fd, S_IRUSR | S_IWUSR)
                       : setsockopt(listener->fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (prepared != 0 || bind(listener->fd, address, size) != 0 ||
        listen(listener->fd, BACKLOG) != 0) {
        int error = -errno;
        close(listener->fd);
        return error;
    }
    return 0;
}

/* A program that crashed has left its socket behind. */
static bool is_abandoned(const struct sockaddr_un *local) {
    struct stat status;
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool abandoned = lstat(local->sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
                     connect(probe, (const struct sockaddr *)local, sizeof *local) != 0 &&
                     errno == ECONNREFUSED;
    close(probe);
    return abandoned;
}

static int listen_on_path(struct listener *listener, const char *path) {
    struct sockaddr_un local = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof local.sun_path) {
        return -ENAMETOOLONG;
    }
    memcpy(local.sun_path, path, strlen(path));
    if (is_abandoned(&local)) {
        unlink(path);
    }
    int error = listen_at(listener, &local, sizeof local);
    if (error == 0) { /* after a chdir, the same path could be somebody else's file */
        listener->file = realpath(path, NULL);
    }
    return error;
}

/* getaddrinfo would cut a larger number down. */
static bool is_port(const char *text) {
    return *text && !text[strspn(text, "0123456789")] && strtoul(text, NULL, 10) <= UINT16_MAX;
}

static int listen_on_port(struct listener *listener, const char *address) {
    const char *colon = strrchr(address, ':');
    char host[256];
    if (!colon || !is_port(colon + 1) || colon - address >= (ptrdiff_t)sizeof host) {
        return -EINVAL;
    }
    bool has_brackets = *address == '[' && colon[-1] == ']';
    size_t length = (size_t)(colon - address) - (has_brackets ? 2 : 0);
    memcpy(host, address + has_brackets, length);
    host[length] = '\0';
    if (!has_brackets && strpbrk(host, ":[]")) {
        return -EINVAL;
    }
    struct addrinfo *found;
    int error = getaddrinfo(*host ? host : "127.0.0.1", colon + 1,
                            &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (error != 0) {
        return error == EAI_SYSTEM ? -errno : error == EAI_MEMORY ? -ENOMEM : -ENOENT;
    }
    /* As in Go, a name that has both kinds of address means its IPv4 one. */
    const struct addrinfo *chosen = found;
    while (chosen && chosen->ai_family != AF_INET) {
        chosen = chosen->ai_next;
    }
    chosen = chosen ? chosen : found;
    error = listen_at(listener, chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(found);
    struct sockaddr_in6 bound = {0}; /* the port is in the same place for IPv4 */
    if (error == 0) {
        getsockname(listener->fd, (struct sockaddr *)&bound, &(socklen_t){sizeof bound});
    }
    listener->port = ntohs(bound.sin6_port);
    return error;
}

int gort__inspect_listen(struct listener *listener, const char *address) {
    *listener = (struct listener){0};
    const char *dot = strrchr(address, '.');
    bool is_path = strchr(address, '/') || (dot && strcmp(dot, ".sock") == 0);
    return is_path ? listen_on_path(listener, address) : listen_on_port(listener, address);
}

void gort__inspect_unlisten(struct listener *listener) {
    if (listener->file) {
        unlink(listener->file);
        free(listener->file);
    }
    close(listener->fd);
}
