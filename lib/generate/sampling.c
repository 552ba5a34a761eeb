#include "sampling.h"

#include "support/splitmix.h"

#include <math.h>
#include <stdlib.h>

motley_status sampling_check(const sampling *how, motley_error *error) {
    if (!(how->temperature >= 0 && isfinite(how->temperature)))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "the temperature must be 0 or more, not %g",
                           how->temperature);
    if (!(how->top_p >= 0 && how->top_p <= 1))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "top_p must be from 0 to 1, not %g", how->top_p);
    if (!(fabs(how->presence_penalty) <= 2 && fabs(how->frequency_penalty) <= 2))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "a penalty must be from -2 to 2");
    return MOTLEY_OK;
}

/* `room` marks the tokens that have paid for their presence. */
static void penalise(const sampling *how, float *logits, const int32_t *earlier, size_t count,
                     candidate *room) {
    for (size_t i = 0; i < count; i++)
        room[earlier[i]].weight = (float)how->presence_penalty;
    for (size_t i = 0; i < count; i++) {
        logits[earlier[i]] -= room[earlier[i]].weight + (float)how->frequency_penalty;
        room[earlier[i]].weight = 0;
    }
}

/* Most runs hold nothing better, which one pass without branches shows. */
static int32_t likeliest(const float *logits, int32_t count) {
    enum { RUN = 64 };
    int32_t best = -1;
    float top = -INFINITY;
    for (int32_t first = 0; first < count; first += RUN) {
        int is_better = count - first < RUN;
        if (!is_better)
            for (int i = 0; i < RUN; i++)
                is_better |= logits[first + i] > top;
        for (int32_t i = first; is_better && i < first + RUN && i < count; i++)
            if (logits[i] > top)
                top = logits[best = i];
    }
    return isfinite(top) ? best : -1;
}

static int heaviest_first(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    return a->weight != b->weight ? (a->weight < b->weight) - (a->weight > b->weight)
                                  : a->token - b->token;
}

/* From 0 to below 1, at this place of the seed's series. */
static double draw(uint64_t seed, uint64_t place) {
    return fraction_from_bits(splitmix_at(seed, place));
}

static double total_of(const candidate *list, int32_t count) {
    double total = 0;
    for (int32_t i = 0; i < count; i++)
        total += list[i].weight;
    return total;
}

/* Keeps the heaviest, up to `most` and until they weigh `enough`. They are usually few, so ever
 * lighter ones are brought to the front, and only those are sorted. */
static int32_t keep_heaviest(candidate *list, int32_t count, int32_t most, double enough) {
    int32_t front = 0, kept = 0;
    double weight = 0;
    for (int round = 1; front < count && front < most && weight < enough; round++) {
        const float least = round < 8 ? ldexpf(1, -4 * round) : 0;
        for (int32_t i = front; i < count; i++) {
            const candidate found = list[i];
            if (found.weight < least)
                continue;
            list[i] = list[front];
            list[front++] = found;
            weight += found.weight;
        }
    }
    qsort(list, (size_t)front, sizeof *list, heaviest_first);
    for (weight = 0; kept < front && kept < most && weight < enough; kept++)
        weight += list[kept].weight;
    return kept;
}

int32_t sampling_pick(const sampling *how, float *logits, int32_t count, const int32_t *earlier,
                      size_t earlier_count, candidate *room) {
    if (how->presence_penalty != 0 || how->frequency_penalty != 0)
        penalise(how, logits, earlier, earlier_count, room);
    const int32_t best = likeliest(logits, count);
    if (best < 0 || how->temperature == 0)
        return best;
    int32_t kept = 0;
    for (int32_t token = 0; token < count; token++) {
        const double exponent = (logits[token] - logits[best]) / how->temperature;
        if (exponent > -80) /* which no NaN is */
            room[kept++] = (candidate){expf((float)exponent), token};
    }
    if (how->top_k && how->top_k < (uint32_t)kept)
        kept = keep_heaviest(room, kept, (int32_t)how->top_k, INFINITY);
    if (how->top_p > 0 && how->top_p < 1)
        kept = keep_heaviest(room, kept, kept, how->top_p * total_of(room, kept));
    double left = draw(how->seed, earlier_count) * total_of(room, kept);
    for (int32_t i = 0; i < kept; i++)
        if ((left -= room[i].weight) < 0)
            return room[i].token;
    return best;
}
