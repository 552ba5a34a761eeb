/* The functions that a plugin's tables must have, for the loader and the conformance kit. */
#ifndef SUPPORT_REQUIRED_H
#define SUPPORT_REQUIRED_H

#include "arrays.h"

#include <motley/frontend.h>
#include <motley/market.h>
#include <motley/policy.h>
#include <motley/processor.h>
#include <motley/router.h>
#include <motley/runner.h>
#include <motley/transform.h>
#include <motley/transport.h>
#include <string.h>

#define REQUIRED(KIND, kind, function)                                                             \
    { MOTLEY_##KIND##_INTERFACE, #function, offsetof(motley_##kind, function) }

/* The first function that the table lacks. NULL if it is whole, or of a kind not listed here. */
static inline const char *missing_function(const char *interface, const void *table) {
    static const struct {
        const char *interface, *function;
        size_t offset;
    } required[] = {
        REQUIRED(PROCESSOR, processor, device),
        REQUIRED(PROCESSOR, processor, claim),
        REQUIRED(PROCESSOR, processor, prepare),
        REQUIRED(PROCESSOR, processor, submit),
        REQUIRED(PROCESSOR, processor, release),
        REQUIRED(FRONTEND, frontend, has_domain),
        REQUIRED(FRONTEND, frontend, describe),
        REQUIRED(FRONTEND, frontend, infer),
        REQUIRED(FRONTEND, frontend, flops),
        REQUIRED(POLICY, policy, place),
        REQUIRED(POLICY, policy, push),
        REQUIRED(POLICY, policy, pop),
        REQUIRED(TRANSFORM, transform, apply),
        REQUIRED(MARKET, market, open),
        REQUIRED(MARKET, market, close),
        REQUIRED(MARKET, market, apply),
        REQUIRED(MARKET, market, query),
        REQUIRED(MARKET, market, snapshot),
        REQUIRED(RUNNER, runner, check),
        REQUIRED(RUNNER, runner, run),
        REQUIRED(TRANSPORT, transport, is_launched),
        REQUIRED(TRANSPORT, transport, join),
        REQUIRED(TRANSPORT, transport, leave),
        REQUIRED(TRANSPORT, transport, split),
        REQUIRED(TRANSPORT, transport, send),
        REQUIRED(TRANSPORT, transport, receive),
        REQUIRED(TRANSPORT, transport, broadcast),
        REQUIRED(TRANSPORT, transport, gather),
        REQUIRED(TRANSPORT, transport, sum),
        REQUIRED(TRANSPORT, transport, sum_parts),
        REQUIRED(TRANSPORT, transport, complain),
        REQUIRED(TRANSPORT, transport, abort),
        REQUIRED(ROUTER, router, route),
    };
    for (size_t i = 0; i < COUNT_OF(required); i++) {
        if (strcmp(required[i].interface, interface) != 0)
            continue;
        uint32_t size; /* the table of an unknown interface need not start with one */
        memcpy(&size, table, sizeof size);
        void (*function)(void) = NULL;
        if (required[i].offset + sizeof function <= size)
            memcpy(&function, (const char *)table + required[i].offset, sizeof function);
        if (!function)
            return required[i].function;
    }
    return NULL;
}

#undef REQUIRED

#endif
