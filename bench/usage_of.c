/* Runs a command, and writes its seconds of CPU and its peak bytes to a file. A process starts with
 * the peak of the one that forked it, so Python cannot measure a small child itself.
 *
 *     usage_of FILE COMMAND [ARGUMENT...] */
#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static double seconds_of(struct timeval time) {
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int argc, char **argv) {
    pid_t child;
    int status;
    struct rusage used;
    if (argc < 3 || posix_spawnp(&child, argv[2], NULL, NULL, argv + 2, environ) != 0 ||
        wait4(child, &status, 0, &used) != child) {
        (void)fputs("usage_of: the command did not start\n", stderr);
        return 127;
    }
    FILE *file = fopen(argv[1], "we");
    if (file)
        (void)fprintf(file, "%f %ld\n", seconds_of(used.ru_utime) + seconds_of(used.ru_stime),
                      used.ru_maxrss * 1024);
    if (!file || fclose(file) != 0) {
        perror(argv[1]);
        return 127;
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
