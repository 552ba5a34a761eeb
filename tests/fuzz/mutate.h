/* Changes one field of an ONNX model. A change of bytes seldom makes a large number or a longer
 * list, since the lengths around it must change too. */
#ifndef TESTS_FUZZ_MUTATE_H
#define TESTS_FUZZ_MUTATE_H

#include <stddef.h>
#include <stdint.h>

/* In place. Returns the new size, or 0 if the bytes are no model or the result is over `room`. */
size_t mutate_model(uint8_t *bytes, size_t size, size_t room, unsigned seed);

#endif
