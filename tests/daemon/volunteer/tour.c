/* A WASI program that writes down the answer to each of many calls, right and wrong, so that two
 * hosts can be compared. Its argument "symlink" makes it use what a browser lacks. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { PIECE = 4096, MANY = 300, PAUSE_NS = 20000000 };

extern char **environ; /* NOLINT: not every C library declares it */
static FILE *answers;

static int note(const char *call, long long result) {
    (void)fprintf(answers, "%s: %lld, %d\n", call, result, result < 0 ? errno : 0);
    return (int)result;
}

#define NOTE(call) note(#call, (call))

static long long size_of(const char *path) {
    struct stat info;
    return stat(path, &info) ? -1 : S_ISDIR(info.st_mode) ? 0 : info.st_size;
}

static void copy(const char *from, const char *to) {
    char piece[PIECE];
    const int source = NOTE(open(from, O_RDONLY));
    const int target = NOTE(open(to, O_WRONLY | O_CREAT, S_IRWXU));
    for (ssize_t size; (size = read(source, piece, sizeof piece)) > 0;)
        (void)!write(target, piece, (size_t)size);
    NOTE(close(source));
    NOTE(close(target));
}

static void list(const char *path) {
    struct dirent **entries;
    const int count = NOTE(scandir(path, &entries, NULL, alphasort));
    for (int i = 0; i < count; i++)
        note(entries[i]->d_name, entries[i]->d_type);
}

static void tour_a_file(void) {
    char text[PIECE];
    const int file = NOTE(open("file", O_RDWR | O_CREAT | O_EXCL, S_IRWXU));
    NOTE(write(file, "0123456789", 10));
    NOTE(ftruncate(file, 7));
    NOTE(write(file, "past a hole", 11));
    NOTE(pwrite(file, "X", 1, 2));
    NOTE(pread(file, text, sizeof text, 5));
    NOTE(pread(file, text, sizeof text, 500));
    NOTE(lseek(file, -3, SEEK_END));
    NOTE(lseek(file, -300, SEEK_CUR));
    NOTE(read(file, text, sizeof text));
    NOTE(fsync(file));
    NOTE(posix_fallocate(file, 0, PIECE));
    NOTE(fcntl(file, F_SETFL, O_APPEND));
    NOTE(fcntl(file, F_GETFL));
    NOTE(lseek(file, 0, SEEK_SET));
    NOTE(write(file, "end", 3));
    NOTE(lseek(file, 0, SEEK_CUR));
    NOTE(close(file));
    NOTE(close(file));
    const int reader = NOTE(open("file", O_RDONLY)), writer = NOTE(open("file", O_WRONLY));
    NOTE(write(reader, "x", 1));
    NOTE(ftruncate(reader, 0));
    NOTE(read(writer, text, 1));
    NOTE(fcntl(reader, F_GETFL));
    NOTE(fcntl(writer, F_GETFL));
    NOTE(close(reader));
    NOTE(open("empty", O_WRONLY | O_CREAT | O_TRUNC, S_IRWXU));
    NOTE(read(STDIN_FILENO, text, 1));
    NOTE(lseek(STDOUT_FILENO, 1, SEEK_SET));
    NOTE(isatty(STDOUT_FILENO));
    NOTE(readlink("file", text, sizeof text));
}

static void tour_folders(void) {
    NOTE(mkdir("a", S_IRWXU));
    NOTE(mkdir("a/b/", S_IRWXU));
    NOTE(mkdir("a", S_IRWXU));
    NOTE(mkdir("none/b", S_IRWXU));
    copy("file", "a/b/../b/./é");
    copy("file", "/tmp/scratch");
    copy("file", "doomed");
    NOTE(link("file", "a/twin"));
    NOTE(rename("doomed", "empty"));
    NOTE(rename("a/b", "c"));
    NOTE(rename("a", "c"));
    NOTE(rename("a", "a/inside"));
    NOTE(rename("a", "file"));
    NOTE(rename("file", "a"));
    NOTE(rename("none", "other"));
    NOTE(rename("/tmp/scratch", "moved"));
    NOTE(rmdir("a"));
    NOTE(rmdir("file"));
    NOTE(unlink("a"));
    NOTE(unlink("/tmp/scratch"));
    NOTE(size_of("/tmp/scratch"));
    NOTE(size_of("/job/output/c/é"));
    NOTE(access("c", R_OK | W_OK));
    for (int i = 0; i < MANY; i++) {
        char name[PIECE];
        (void)snprintf(name, sizeof name, "/tmp/one-of-more-than-fit-a-buffer-%d", i);
        (void)close(open(name, O_WRONLY | O_CREAT, S_IRWXU));
    }
    list("/tmp");
    list(".");
    list("/job/inputs");
}

static void tour_refusals(void) {
    NOTE(open("file", O_WRONLY | O_CREAT | O_EXCL, S_IRWXU));
    NOTE(open("file", O_RDONLY | O_DIRECTORY));
    NOTE(open("file/x", O_RDONLY));
    NOTE(open("file/", O_RDONLY));
    NOTE(open("a", O_WRONLY));
    NOTE(open("none", O_RDONLY));
    NOTE(open("\xff", O_WRONLY | O_CREAT, S_IRWXU));
    NOTE(open("../inputs/data/big", O_RDONLY));
    NOTE(open("/job/inputs/data/big", O_WRONLY));
    NOTE(open("/job/inputs/new", O_WRONLY | O_CREAT, S_IRWXU));
    NOTE(unlink("/job/inputs/data/big"));
    NOTE(mkdir("/job/model/new", S_IRWXU));
}

static long long now_ns(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(int argc, char **argv) {
    if (!(answers = fopen("answers", "w")))
        return 1;
    if (argc == 2 && strcmp(argv[1], "symlink") == 0)
        return symlink("answers", "pointer") != 0;
    for (int i = 0; i < argc; i++)
        note(argv[i], i);
    for (char **each = environ; *each; each++)
        if (!strstr(*each, "MOTLEY_JOB=") && !strstr(*each, "MOTLEY_ATTEMPT="))
            note(*each, 0);
    copy("/job/inputs/data/big", "big");
    copy("/job/model/model.onnx", "model");
    copy("/job/checkpoints/old", "/job/checkpoints/new");
    tour_a_file();
    tour_folders();
    tour_refusals();
    const long long start_ns = now_ns();
    NOTE(nanosleep(&(struct timespec){0, PAUSE_NS}, NULL));
    NOTE(now_ns() - start_ns >= PAUSE_NS);
    NOTE(getentropy(&(long long){0}, sizeof(long long)));
    (void)printf("10%%\r20%%\rdone\r\n\nmotley:progress 0.5\n%5000s\nno end", "long");
    return fclose(answers) != 0;
}
