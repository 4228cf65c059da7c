/* address.c: the input is parsed as an address of each network, and formatted as a raw one. */
#include "io/address.h"
#include "base/stderr_queue.h"
#include "fuzz.h"
#include "os/death.h"

/* Parsing prints nothing. */
void gort__stderr_queue_write(const char *text, size_t size) {
    REQUIRE(!text && !size);
}

void gort__stderr_queue_finish(void) {}

void gort__os_prepare_to_die(void) {}

static bool is_same(const gort_addr *a, const gort_addr *b) {
    return a->size == b->size && memcmp(&a->storage, &b->storage, a->size) == 0;
}

/* Returns what gort_addr_format does, having checked that it needs exactly the room it says. */
static int format(const gort_addr *addr, char text[256]) {
    int length = gort_addr_format(addr, text, 256);
    if (length < 0) {
        REQUIRE(length == -EINVAL || length == -EAFNOSUPPORT);
        return length;
    }
    size_t size = (size_t)length + 1;
    REQUIRE(strlen(text) + 1 == size);
    char *tight = padded_copy("", 0, '?', size);
    REQUIRE(gort_addr_format(addr, tight, size - 1) == -ENOSPC);
    REQUIRE(gort_addr_format(addr, tight, size) == length && strcmp(tight, text) == 0);
    free(tight);
    return length;
}

/* What is formatted parses again, to the same address or else to the IPv4 one that it maps. */
static void check_ip_round_trip(const gort_addr *addr) {
    char text[256];
    union ip_address before, after;
    struct endpoint again;
    REQUIRE(format(addr, text) > 0);
    REQUIRE(gort__endpoint_parse(&again, "tcp", text) == 0 && again.literal.size > 0);
    memcpy(&before, &addr->storage, sizeof before);
    memcpy(&after, &again.literal.storage, sizeof after);
    REQUIRE(again.port == ntohs(before.v4.sin_port));
    if (before.any.sa_family == AF_INET) {
        REQUIRE(after.any.sa_family == AF_INET);
        REQUIRE(after.v4.sin_addr.s_addr == before.v4.sin_addr.s_addr);
    } else if (IN6_IS_ADDR_V4MAPPED(&before.v6.sin6_addr)) {
        REQUIRE(after.any.sa_family == AF_INET);
        REQUIRE(memcmp(&after.v4.sin_addr, &before.v6.sin6_addr.s6_addr[12], 4) == 0);
    } else {
        REQUIRE(IN6_ARE_ADDR_EQUAL(&after.v6.sin6_addr, &before.v6.sin6_addr));
        REQUIRE(after.v6.sin6_scope_id == before.v6.sin6_scope_id);
    }
}

static bool is_one_ascii_word(const char *text) {
    while (*text > ' ' && *text <= '~') {
        text++;
    }
    return *text == '\0';
}

/* Returns whether it is valid. */
static bool check_ip(const char *network, const char *address, struct endpoint *out) {
    int error = gort__endpoint_parse(out, network, address);
    REQUIRE(error == 0 || error == -EINVAL);
    if (error) {
        return false;
    }
    REQUIRE(is_one_ascii_word(out->host) && strstr(address, out->host));
    REQUIRE(is_one_ascii_word(out->service) && out->service[0] != '\0');
    char *rest;
    long number = strtol(out->service, &rest, 10);
    REQUIRE(*rest == '\0' ? out->port == number && number <= UINT16_MAX : out->port == -1);
    if (out->literal.size > 0) {
        REQUIRE(out->family == AF_UNSPEC || out->family == out->literal.storage.ss_family);
        check_ip_round_trip(&out->literal);
    }
    return true;
}

static void check_path(const char *path) {
    struct endpoint endpoint;
    char text[256];
    int error = gort__endpoint_parse(&endpoint, "unix", path);
    bool has_name = path[0] != '\0' && strcmp(path, "@") != 0;
    REQUIRE(error == (!has_name ? -EINVAL : strlen(path) > 107 ? -ENAMETOOLONG : 0));
    REQUIRE(error || (format(&endpoint.literal, text) > 0 && strcmp(text, path) == 0));
}

static void check_text(const char *text) {
    struct endpoint either, v4, v6;
    bool suits_v4 = check_ip("tcp4", text, &v4), suits_v6 = check_ip("udp6", text, &v6);
    REQUIRE(check_ip("tcp", text, &either) == (suits_v4 || suits_v6));
    REQUIRE(!suits_v4 || is_same(&v4.literal, &either.literal));
    REQUIRE(!suits_v6 || is_same(&v6.literal, &either.literal));
    check_path(text);
    check_ip(text, ":80", &either);
}

static void check_raw(const uint8_t *data, size_t size) {
    gort_addr addr = {.size = (socklen_t)size};
    char text[256];
    memcpy(&addr.storage, data, size < sizeof addr.storage ? size : sizeof addr.storage);
    if (format(&addr, text) >= 0 && addr.storage.ss_family != AF_UNIX) {
        check_ip_round_trip(&addr);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = string_copy(data, size);
    check_text(text);
    free(text);
    check_raw(data, size);
    return 0;
}
