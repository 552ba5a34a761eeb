/* The plugin under test, as a child sees it. */
#ifndef CONFORMANCE_SUBJECT_H
#define CONFORMANCE_SUBJECT_H

#include "child.h"
#include "process.h"
#include "support/arrays.h"

#include <motley/frontend.h>
#include <motley/market.h>
#include <motley/processor.h>
#include <motley/router.h>
#include <motley/runner.h>
#include <motley/transform.h>
#include <motley/transport.h>

/* Copies of its description and tables. What it lacks, or is too old to have, is zero. */
typedef struct subject {
    motley_plugin plugin;
    motley_processor processor;
    motley_policy policy;
    motley_frontend frontend;
    motley_transform transform;
    motley_market market;
    motley_runner runner;
    motley_transport transport;
    motley_router router;
    process_state before; /* the process, before the module was loaded */
} subject;

/* Loads the module and tests its description. A child calls this once. */
const subject *subject_load(void);

/* What subject_load gave. */
const subject *subject_loaded(void);

/* Tests error-messages on the result of the plugin's `function`, and returns `status`. */
motley_status explained(motley_status status, const motley_error *error, const char *function);

#endif
