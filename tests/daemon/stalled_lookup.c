/* Preloaded, it makes each look-up of the name stalled.invalid say that it began, and never end. */
#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef int lookup(const char *, const char *, const struct addrinfo *, struct addrinfo **);

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int getaddrinfo(const char *name, const char *service,
                                                       const struct addrinfo *hints,
                                                       struct addrinfo **out_found) {
    if (!name || strcmp(name, "stalled.invalid") != 0)
        return ((lookup *)dlsym(RTLD_NEXT, "getaddrinfo"))(name, service, hints, out_found);
    (void)fputs("{\"message\": \"stalled\"}\n", stderr);
    for (;;)
        pause();
}
