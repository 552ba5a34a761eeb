/* Finding the length of an array, its entries, and the struct around a member. */
#ifndef SUPPORT_ARRAYS_H
#define SUPPORT_ARRAYS_H

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* An entry of an array whose stride is the size that its first entry states. */
#define SIZED_AT(array, index)                                                                     \
    ((__typeof__(&*(array)))((const char *)(array) + (size_t)(index) * (array)->struct_size))

#endif
