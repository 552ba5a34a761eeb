/* libFuzzer's entry to the target that FUZZ_TARGET names. Without one, it lists them. */
#include "mutate.h"
#include "targets.h"

#include <stdbool.h>
#include <stdlib.h>

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);

static const fuzz_target *chosen;

int LLVMFuzzerInitialize(int *count, char ***arguments) {
    (void)count, (void)arguments;
    const char *name = getenv("FUZZ_TARGET");
    for (const fuzz_target *target = fuzz_targets; target->name; target++)
        if (!name)
            (void)puts(target->name);
        else if (strcmp(target->name, name) == 0)
            chosen = target;
    if (!chosen)
        exit(name ? EXIT_FAILURE : EXIT_SUCCESS);
    fuzz_begin(); /* libFuzzer follows only the modules that are loaded by now */
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    motley_error error;
    (void)fuzz_run(chosen, bytes, size, &error);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed) {
    bool by_field = strcmp(chosen->name, "model") == 0 && seed % 8;
    size_t changed = by_field ? mutate_model(bytes, size, room, seed) : 0;
    return changed ? changed : LLVMFuzzerMutate(bytes, size, room);
}
