#include "progress.h"

#include "report.h"
#include "trace.h"

#include <math.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { BAR_WIDTH = 20, TEXT_SIZE = 512, PAUSE_MS = 100 };

static uint64_t drawn_ns; /* 0 while no line is shown */

bool progress_is_due(void) {
    static int is_terminal = -1;
    if (is_terminal < 0)
        is_terminal = isatty(STDERR_FILENO);
    return is_terminal && (!drawn_ns || ms_since(drawn_ns) >= PAUSE_MS);
}

void progress_show(double share, const char *text) {
    if (!progress_is_due())
        return;
    drawn_ns = steady_ns();
    share = fmin(fmax(share, 0), 1);
    char bar[BAR_WIDTH + 1] = "", line[TEXT_SIZE], escaped[TEXT_SIZE * TEXT_ESCAPE_SIZE];
    memset(bar, '#', (size_t)(share * BAR_WIDTH));
    (void)snprintf(line, sizeof line, "[%-*s] %3d%% %s", BAR_WIDTH, bar, (int)(share * 100), text);
    text_escape(line, false, escaped);
    /* A line that wrapped could not be drawn over. No character is wider than its bytes. */
    struct winsize window = {0};
    (void)ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    const int length = (int)text_cut(escaped, window.ws_col ? window.ws_col - 1U : 79);
    (void)fprintf(stderr, "\r%.*s\033[K", length, escaped);
}

void progress_show_bytes(const char *doing, const char *name, uint64_t done, uint64_t total) {
    char text[TEXT_SIZE], done_text[BYTES_TEXT_SIZE], total_text[BYTES_TEXT_SIZE];
    const char *slash = strrchr(name, '/');
    (void)snprintf(text, sizeof text, "%s %s: %s%s%s", doing, slash ? slash + 1 : name,
                   bytes_text(done, done_text), total ? " of " : "",
                   total ? bytes_text(total, total_text) : "");
    progress_show(total ? (double)done / (double)total : 0, text);
}

void progress_clear(void) {
    if (drawn_ns)
        (void)fputs("\r\033[K", stderr);
    drawn_ns = 0;
}
