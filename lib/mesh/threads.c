/* A mesh within one process: a thread for each device, and a transport that copies between them.
 * Senders lend their bytes until those are copied. Copies are made under the one lock, so a rank
 * that fails can leave at once. */
#include "internal.h"

#include <pthread.h>

enum { MAX_DEVICES = 64, MAX_GROUPS = 1 + MESH_AXES };

typedef struct household household;

typedef struct resident {
    household *home;
    uint32_t rank;
    const char *device;
    pthread_t thread;
    const void *lent;
    uint64_t awaited;             /* as bits: the ranks that have yet to take what it lends */
    uint64_t members[MAX_GROUPS]; /* as bits */
    uint32_t group_count;
} resident;

struct household {
    const mesh *model;
    mesh_body body;
    void *context;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    motley_error failure; /* the first */
    resident ranks[MAX_DEVICES];
    uint32_t count;
};

static uint64_t bit(uint32_t rank) {
    return UINT64_C(1) << rank;
}

static motley_status unlock(household *home, motley_error *error) {
    const motley_status status = home->failure.status;
    if (status != MOTLEY_OK)
        *error = home->failure;
    (void)pthread_cond_broadcast(&home->changed);
    (void)pthread_mutex_unlock(&home->lock);
    return status;
}

static motley_status lend(resident *self, uint64_t takers, const void *data, motley_error *error) {
    household *home = self->home;
    (void)pthread_mutex_lock(&home->lock);
    self->lent = data;
    self->awaited = takers & ~bit(self->rank);
    (void)pthread_cond_broadcast(&home->changed);
    while (self->awaited && !home->failure.status)
        (void)pthread_cond_wait(&home->changed, &home->lock);
    return unlock(home, error);
}

static motley_status take(resident *self, uint32_t from, void *data, uint64_t bytes, bool adds,
                          motley_error *error) {
    household *home = self->home;
    resident *lender = &home->ranks[from];
    (void)pthread_mutex_lock(&home->lock);
    while (!(lender->awaited & bit(self->rank)) && !home->failure.status)
        (void)pthread_cond_wait(&home->changed, &home->lock);
    if (!home->failure.status && !adds && bytes)
        memcpy(data, lender->lent, bytes);
    for (uint64_t i = 0; !home->failure.status && adds && i < bytes / sizeof(float); i++)
        ((float *)data)[i] += ((const float *)lender->lent)[i];
    lender->awaited &= ~bit(self->rank);
    return unlock(home, error);
}

static uint32_t size_of(const resident *self, uint32_t group) {
    return (uint32_t)__builtin_popcountll(self->members[group]);
}

static uint32_t rank_of(const resident *self, uint32_t group, uint32_t member) {
    uint64_t members = self->members[group];
    while (member--)
        members &= members - 1;
    return (uint32_t)__builtin_ctzll(members);
}

static motley_status send_to(void *instance, uint32_t to, const void *data, uint64_t bytes,
                             motley_error *error) {
    (void)bytes;
    return lend(instance, bit(to), data, error);
}

static motley_status receive(void *instance, uint32_t from, void *data, uint64_t bytes,
                             motley_error *error) {
    return take(instance, from, data, bytes, false, error);
}

static motley_status broadcast(void *instance, uint32_t group, uint32_t member, void *data,
                               uint64_t bytes, motley_error *error) {
    resident *self = instance;
    const uint32_t from = rank_of(self, group, member);
    return from == self->rank ? lend(self, self->members[group], data, error)
                              : take(self, from, data, bytes, false, error);
}

static motley_status gather(void *instance, uint32_t group, void *data, const uint64_t *part_bytes,
                            motley_error *error) {
    char *part = data;
    for (uint32_t i = 0; i < size_of(instance, group); part += part_bytes[i++])
        MOTLEY_TRY(broadcast(instance, group, i, part, part_bytes[i], error));
    return MOTLEY_OK;
}

/* Adds the others' `numbers` to one member's `sums`. */
static motley_status add_at(resident *self, uint32_t group, uint32_t member, const float *numbers,
                            uint64_t count, float *sums, motley_error *error) {
    if (self->rank != rank_of(self, group, member))
        return lend(self, bit(rank_of(self, group, member)), numbers, error);
    if (sums != numbers)
        memcpy(sums, numbers, count * sizeof *sums);
    for (uint32_t i = 0; i < size_of(self, group); i++)
        if (i != member)
            MOTLEY_TRY(
                take(self, rank_of(self, group, i), sums, count * sizeof *sums, true, error));
    return MOTLEY_OK;
}

static motley_status sum(void *instance, uint32_t group, float *numbers, uint64_t count,
                         motley_error *error) {
    MOTLEY_TRY(add_at(instance, group, 0, numbers, count, numbers, error));
    return broadcast(instance, group, 0, numbers, count * sizeof *numbers, error);
}

static motley_status sum_parts(void *instance, uint32_t group, const float *numbers, uint64_t count,
                               float *out_sums, motley_error *error) {
    for (uint32_t i = 0; i < size_of(instance, group); i++)
        MOTLEY_TRY(add_at(instance, group, i, numbers + i * count, count, out_sums, error));
    return MOTLEY_OK;
}

static motley_status split(void *instance, uint32_t colour, uint32_t *out_group,
                           motley_error *error) {
    resident *self = instance;
    *out_group = self->group_count++;
    for (uint32_t rank = 0; rank < self->home->count; rank++) {
        uint32_t theirs = colour;
        MOTLEY_TRY(broadcast(self, MOTLEY_ALL_RANKS, rank, &theirs, sizeof theirs, error));
        self->members[*out_group] |= theirs == colour ? bit(rank) : 0;
    }
    return MOTLEY_OK;
}

static motley_status join(void *instance, uint32_t *out_rank, uint32_t *out_count,
                          motley_error *error) {
    resident *self = instance;
    (void)error;
    *out_rank = self->rank;
    *out_count = self->home->count;
    self->members[self->group_count++] = UINT64_MAX >> (MAX_DEVICES - *out_count);
    return MOTLEY_OK;
}

static motley_status leave(void *instance, motley_error *error) {
    (void)instance, (void)error;
    return MOTLEY_OK;
}

static void complain(void *instance, const motley_error *cause) {
    const resident *self = instance;
    household *home = self->home;
    (void)pthread_mutex_lock(&home->lock);
    if (!home->failure.status)
        home->failure = *cause;
    (void)unlock(home, &(motley_error){0});
}

static void *live(void *instance) {
    static const motley_transport transport =
        MOTLEY_INIT(motley_transport, .join = join, .leave = leave, .split = split, .send = send_to,
                    .receive = receive, .broadcast = broadcast, .gather = gather, .sum = sum,
                    .sum_parts = sum_parts, .complain = complain);
    resident *self = instance;
    mesh own = *self->home->model;
    motley_error error = MOTLEY_ERROR_INIT;
    own.transport = &transport;
    own.link = self;
    own.device = self->device;
    if ((error.status = self->home->body(&own, self->home->context, &error)) != MOTLEY_OK)
        complain(self, &error);
    mesh_free(&own);
    return NULL;
}

static bool is_listed(const char *name, const motley_setting_info *list) {
    const size_t length = strlen(name);
    for (uint32_t i = 0; list && i < list->text_count; i++)
        for (const char *at = list->texts[i]; at; at = strchr(at, ',') ? strchr(at, ',') + 1 : NULL)
            if (strcspn(at, ",") == length && strncmp(at, name, length) == 0)
                return true;
    return false;
}

static void find_devices(household *home) {
    const motley_runtime *runtime = home->model->runtime;
    const motley_setting_info *list;
    const motley_device_info *device;
    for (uint32_t i = 0; (list = motley_runtime_setting(runtime, i)); i++)
        if (strcmp(list->key, "devices") == 0)
            break;
    for (uint32_t i = 0; home->count < MAX_DEVICES && (device = motley_runtime_device(runtime, i));
         i++)
        if (is_listed(device->name, list) || is_listed(device->plugin, list)) {
            home->ranks[home->count] = (resident){home, home->count, .device = device->name};
            home->count++;
        }
}

motley_status mesh_on_devices(const mesh *model, mesh_body body, void *context,
                              motley_error *error) {
    household home = {model,
                      body,
                      context,
                      PTHREAD_MUTEX_INITIALIZER,
                      PTHREAD_COND_INITIALIZER,
                      .failure = MOTLEY_ERROR_INIT};
    find_devices(&home);
    home.count += !home.count;
    home.ranks->home = &home;
    uint32_t started = 1;
    while (started < home.count &&
           pthread_create(&home.ranks[started].thread, NULL, live, &home.ranks[started]) == 0)
        started++;
    if (started < home.count) {
        motley_error_set(error, MOTLEY_LIMIT, "cannot start a thread for each device");
        complain(home.ranks, error);
    }
    (void)live(home.ranks);
    while (--started)
        (void)pthread_join(home.ranks[started].thread, NULL);
    if (home.failure.status != MOTLEY_OK)
        *error = home.failure;
    return home.failure.status;
}
