/* Changes of one field. A change of bytes seldom makes a large number or a longer list, since the
 * lengths or the syntax around it must change too.
 *
 * Both work in place. They return the new size, or 0 if the bytes are not of their kind or the
 * result is over `room`. */
#ifndef TESTS_FUZZ_MUTATE_H
#define TESTS_FUZZ_MUTATE_H

#include <stddef.h>
#include <stdint.h>

size_t mutate_model(uint8_t *bytes, size_t size, size_t room, unsigned seed);

/* Of an object at the start of the input, of a line, or of a part after a null byte. */
size_t mutate_json(uint8_t *bytes, size_t size, size_t room, unsigned seed);

#endif
