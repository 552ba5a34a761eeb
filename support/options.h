/* Checks the options that a caller passes to a public call, so that none is silently ignored. */
#ifndef SUPPORT_OPTIONS_H
#define SUPPORT_OPTIONS_H

#include <motley/base.h>

#include <string.h>

/* No struct will grow to this, so a larger size is one that was never set. */
#define OPTIONS_MAX_SIZE 4096

static inline motley_status options_check_size(const void *given, uint32_t our_size,
                                               const char *type, motley_error *error) {
    uint32_t size = our_size;
    if (given)
        memcpy(&size, given, sizeof size);
    if (size <= sizeof size || size > OPTIONS_MAX_SIZE)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "%s has a struct_size of %u; use MOTLEY_INIT", type,
                           size);
    static const unsigned char zeros[OPTIONS_MAX_SIZE];
    if (size > our_size && memcmp((const char *)given + our_size, zeros, size - our_size) != 0)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                           "%s sets a field that needs a later release of Motley", type);
    return MOTLEY_OK;
}

/* `given` may be NULL, or a struct from older or newer headers. */
#define OPTIONS_CHECK_SIZE(type, given, error) options_check_size(given, sizeof(type), #type, error)

static inline motley_status options_check_flags(uint32_t flags, uint32_t known, const char *type,
                                                motley_error *error) {
    if (!(flags & ~known))
        return MOTLEY_OK;
    return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                       "%s has the flags 0x%x, which this release of Motley does not know", type,
                       flags & ~known);
}

#endif
