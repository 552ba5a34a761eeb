/* Stands in for the allocator, and passes calls on to the sanitizer's or the C library's. */
#include "scarcity.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>

/* The loader allocates before a sanitizer has started. */
#define BARE __attribute__((no_sanitize("address", "thread", "undefined")))

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define REAL(name) __interceptor_##name
#define REAL_TEXT(name) __interceptor_##name
#else
#define REAL(name) __libc_##name
#define REAL_TEXT(name) __##name
#endif

char *strstr(const char *text, const char *part);

static atomic_int countdown;

void fail_allocation(int number) {
    countdown = number;
}

bool stop_failing(void) {
    return atomic_exchange(&countdown, 0) <= 0;
}

BARE static bool must_fail(void *caller) {
    struct dl_find_object found;
    if (countdown <= 0 || _dl_find_object(caller, &found) != 0 ||
        !strstr(found.dlfo_link_map->l_name, "/.libs/") || atomic_fetch_sub(&countdown, 1) != 1)
        return false;
    errno = ENOMEM;
    return true;
}

#define STAND_IN(type, name, parameters, failure, call)                                            \
    __attribute__((visibility("default"))) type name parameters;                                   \
    BARE type name parameters {                                                                    \
        return must_fail(__builtin_return_address(0)) ? (failure) : (call);                        \
    }

void *REAL(malloc)(size_t size);
void *REAL(calloc)(size_t count, size_t size);
void *REAL(realloc)(void *memory, size_t size);
void *REAL(memalign)(size_t alignment, size_t size);
char *REAL_TEXT(strdup)(const char *text);

STAND_IN(void *, malloc, (size_t size), NULL, REAL(malloc)(size))
STAND_IN(void *, calloc, (size_t count, size_t size), NULL, REAL(calloc)(count, size))
STAND_IN(void *, realloc, (void *memory, size_t size), NULL, REAL(realloc)(memory, size))
STAND_IN(void *, aligned_alloc, (size_t alignment, size_t size), NULL,
         REAL(memalign)(alignment, size))
STAND_IN(int, posix_memalign, (void **out, size_t alignment, size_t size), ENOMEM,
         (*out = REAL(memalign)(alignment, size)) ? 0 : ENOMEM)
STAND_IN(char *, strdup, (const char *text), NULL, REAL_TEXT(strdup)(text))
