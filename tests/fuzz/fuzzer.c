/* libFuzzer's entry to the target that FUZZ_TARGET names. Without one, it lists them. */
#include "mutate.h"
#include "support/words.h"
#include "targets.h"

#include <signal.h>
#include <stdlib.h>
#include <time.h>

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);

static const fuzz_target *chosen;

/* libFuzzer's own limit is of wall time, which says little on a busy machine. It stops on SIGUSR1.
 */
static void stop_after(long cpu_seconds) {
    timer_t timer;
    struct sigevent stop = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    if (timer_create(CLOCK_PROCESS_CPUTIME_ID, &stop, &timer) != 0 ||
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = cpu_seconds}, NULL) != 0) {
        perror("a timer of processor time");
        exit(EXIT_FAILURE);
    }
}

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
    const char *seconds = getenv("FUZZ_SECONDS");
    if (seconds)
        stop_after(strtol(seconds, NULL, 10));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    motley_error error;
    (void)fuzz_run(chosen, bytes, size, &error);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed) {
    size_t changed = 0;
    if (strcmp(chosen->name, "model") == 0 && seed % 8)
        changed = mutate_model(bytes, size, room, seed);
    else if (is_word_of(chosen->name, "tokenizer records inference jobs") && seed % 3)
        changed = mutate_json(bytes, size, room, seed);
    return changed ? changed : LLVMFuzzerMutate(bytes, size, room);
}
