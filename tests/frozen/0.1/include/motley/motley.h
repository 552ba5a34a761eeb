/* The whole embedding API. Link with `pkg-config --libs motley`. */
#ifndef MOTLEY_MOTLEY_H
#define MOTLEY_MOTLEY_H

#include <motley/graph.h>
#include <motley/runtime.h>
#include <motley/session.h>
#include <motley/task.h>
#include <motley/tensor.h>

#endif
