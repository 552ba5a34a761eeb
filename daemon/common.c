#include "common.h"

#include <sodium.h>

void draw_hex(char *text, size_t size) {
    randombytes_buf(text, size);
    for (size_t i = 0; i < size; i++)
        text[i] = "0123456789abcdef"[text[i] & 15];
    text[size - 1] = '\0';
}

int64_t wall_us(void) {
    return (int64_t)(clock_ns(CLOCK_REALTIME) / 1000);
}

void timer_set(struct event *timer, int64_t us) {
    us = us > 0 ? us : 0;
    (void)event_add(timer, &(struct timeval){.tv_sec = us / 1000000, .tv_usec = us % 1000000});
}

int http_status_of(motley_status status) {
    switch (status) {
    case MOTLEY_USAGE:
    case MOTLEY_INVALID:
    case MOTLEY_UNSUPPORTED:
        return 400;
    case MOTLEY_LIMIT:
        return 413;
    case MOTLEY_BUSY:
        return 429;
    case MOTLEY_TIMED_OUT:
        return 504;
    case MOTLEY_NO_MEMORY:
    case MOTLEY_CANCELLED:
    case MOTLEY_DEVICE_LOST:
        return 503;
    default:
        return 500;
    }
}
