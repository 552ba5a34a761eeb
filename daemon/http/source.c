/* Answers that are made a piece at a time, from a file or by compression, so that neither the
 * memory nor the loop is taken up by one of them. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* About a millisecond's work. */
enum { PACK_STEP = 32 << 10, MIN_WINDOW_BITS = 9 };

coding source_choose_coding(const char *accepted) {
    coding best = CODING_NONE;
    double best_weight = 0;
    for (const char *at = accepted ? accepted : ""; *(at += strspn(at, ", \t"));) {
        size_t length = strcspn(at, ",; \t"), whole = strcspn(at, ",");
        const char *equals = memchr(at, '=', whole);
        double weight = equals ? strtod(equals + 1, NULL) : 1;
        coding named = length == 4 && !strncasecmp(at, "gzip", 4)      ? CODING_GZIP
                       : length == 7 && !strncasecmp(at, "deflate", 7) ? CODING_DEFLATE
                                                                       : CODING_NONE;
        const bool is_identity = length == 8 && !strncasecmp(at, "identity", 8);
        if ((named || is_identity) && weight > best_weight) {
            best = named;
            best_weight = weight;
        }
        at += whole;
    }
    return best;
}

bool source_pack(answer_source *source, struct evbuffer *body, coding wanted) {
    /* Clearing zlib's tables would be most of the work for a short answer, so they fit it. */
    int bits = MIN_WINDOW_BITS;
    while (bits < MAX_WBITS && (size_t)1 << bits < evbuffer_get_length(body))
        bits++;
    source->packer = calloc(1, sizeof *source->packer);
    source->plain = evbuffer_new();
    source->packed = evbuffer_new();
    if (source->packer && source->plain && source->packed &&
        deflateInit2(source->packer, Z_BEST_SPEED, Z_DEFLATED,
                     bits + (wanted == CODING_GZIP ? 16 : 0), bits - 7,
                     Z_DEFAULT_STRATEGY) == Z_OK &&
        evbuffer_add_buffer(source->plain, body) == 0)
        return true;
    source_close(source);
    return false;
}

static bool pack_next(connection *client) {
    answer_source *source = &client->source;
    z_stream *stream = source->packer;
    size_t left = evbuffer_get_length(source->plain), size = left < PACK_STEP ? left : PACK_STEP;
    stream->next_in = evbuffer_pullup(source->plain, (ev_ssize_t)size);
    stream->avail_in = (uInt)size;
    if (!stream->next_in)
        return false;
    do {
        struct evbuffer_iovec room;
        if (evbuffer_reserve_space(source->packed, (ev_ssize_t)size / 2 + 64, &room, 1) != 1)
            return false;
        stream->next_out = room.iov_base;
        stream->avail_out = (uInt)room.iov_len;
        if (deflate(stream, size == left ? Z_FINISH : Z_NO_FLUSH) == Z_STREAM_ERROR)
            return false;
        room.iov_len -= stream->avail_out;
        evbuffer_commit_space(source->packed, &room, 1);
    } while (stream->avail_out == 0);
    evbuffer_drain(source->plain, size);
    client->moved += size;
    if (size < left)
        return true;
    bool is_added = evbuffer_add_printf(client->output, "Content-Length: %zu\r\n\r\n",
                                        evbuffer_get_length(source->packed)) > 0 &&
                    evbuffer_add_buffer(client->output, source->packed) == 0;
    source_close(source);
    return is_added;
}

static bool read_next(connection *client) {
    answer_source *source = &client->source;
    /* libevent rounds a block and its own header up to a power of two. */
    size_t size = source->left < TURN_SIZE - 256 ? source->left : TURN_SIZE - 256;
    struct evbuffer_iovec room;
    if (evbuffer_reserve_space(client->output, (ev_ssize_t)size, &room, 1) != 1)
        return false;
    ssize_t got = pread(source->file, room.iov_base, size, (off_t)source->offset);
    if (got <= 0)
        return false; /* the client sees fewer bytes than it was promised */
    room.iov_len = (size_t)got;
    source->offset += (uint64_t)got;
    source->left -= (uint64_t)got;
    if (!source->left)
        source_close(source);
    return evbuffer_commit_space(client->output, &room, 1) == 0;
}

bool source_next(connection *client) {
    return client->source.packer ? pack_next(client) : read_next(client);
}

bool source_is_open(const answer_source *source) {
    return source->packer || source->file >= 0;
}

void source_close(answer_source *source) {
    if (source->file >= 0)
        close(source->file);
    if (source->packer)
        deflateEnd(source->packer);
    free(source->packer);
    if (source->plain)
        evbuffer_free(source->plain);
    if (source->packed)
        evbuffer_free(source->packed);
    *source = (answer_source){.file = -1};
}
