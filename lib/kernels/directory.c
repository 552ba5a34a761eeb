/* The set: its kernels by address and by id, and what they tell of themselves. */
#include "internal.h"
#include "support/fnv.h"
#include "support/options.h"

enum { DEFAULT_CAPACITY = 1024, DEFAULT_BYTES = 65536, DEFAULT_HOPS = 8, MAX_CAPACITY = 1 << 24 };

motley_status motley_kernels_create(motley_runtime *runtime, const motley_kernels_options *options,
                                    motley_kernels **out_kernels, motley_error *error) {
    motley_kernels_options chosen = MOTLEY_INIT(motley_kernels_options, .flags = 0);
    MOTLEY_TRY(OPTIONS_CHECK_SIZE(motley_kernels_options, options, error));
    if (options)
        copy_sized(&chosen, options);
    MOTLEY_TRY(options_check_flags(chosen.flags, MOTLEY_KERNELS_NO_MESSAGING,
                                   "motley_kernels_options", error));
    if (!runtime || !out_kernels || chosen.queue_capacity > MAX_CAPACITY)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "kernels need a runtime, and queues of at most %d",
                           MAX_CAPACITY);
    motley_kernels *set = *out_kernels = aligned_alloc(APART, sizeof *set);
    if (!set)
        return OUT_OF_MEMORY(error);
    chosen.queue_capacity = chosen.queue_capacity ? chosen.queue_capacity : DEFAULT_CAPACITY;
    chosen.max_message_bytes = chosen.max_message_bytes ? chosen.max_message_bytes : DEFAULT_BYTES;
    chosen.max_hops = chosen.max_hops ? chosen.max_hops : DEFAULT_HOPS;
    *set = (motley_kernels){.runtime = runtime,
                            .options = chosen,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .has_changed = PTHREAD_COND_INITIALIZER,
                            .forgotten.struct_size = sizeof set->forgotten};
    return MOTLEY_OK;
}

void motley_kernels_destroy(motley_kernels *kernels) {
    if (!kernels)
        return;
    motley_kernels_shut_down(kernels);
    (void)pthread_mutex_lock(&kernels->lock);
    while (kernels->living_count)
        (void)pthread_cond_wait(&kernels->has_changed, &kernels->lock);
    (void)pthread_mutex_unlock(&kernels->lock);
    for (uint32_t i = 0; i < kernels->record_count; i++) {
        kernel *record = directory_record(kernels, i);
        free(record->failure);
        free(record);
    }
    for (size_t i = 0; i < MAX_CHUNKS; i++)
        free(kernels->chunks[i]);
    free(kernels->buckets);
    (void)pthread_cond_destroy(&kernels->has_changed);
    (void)pthread_mutex_destroy(&kernels->lock);
    free(kernels);
}

/* By address */

kernel *directory_record(motley_kernels *set, motley_address address) {
    const uint32_t index = (uint32_t)address;
    _Atomic(kernel *) *chunk =
        index / CHUNK_SIZE < MAX_CHUNKS ? set->chunks[index / CHUNK_SIZE] : NULL;
    return chunk ? chunk[index % CHUNK_SIZE] : NULL;
}

kernel *directory_listed(motley_kernels *set, motley_address address, motley_error *error) {
    kernel *found = directory_record(set, address);
    if (found && found->is_listed && found->address == address)
        return found;
    motley_error_set(error, MOTLEY_USAGE, "there is no such kernel");
    return NULL;
}

/* It has the address of its next generation. NULL when memory is out. */
static kernel *take_record(motley_kernels *set) {
    kernel *record = set->free_records;
    const uint32_t index = set->record_count;
    if (record) {
        set->free_records = record->next;
    } else {
        const size_t chunk = index / CHUNK_SIZE;
        if (chunk == MAX_CHUNKS)
            return NULL;
        if (set->chunks[chunk] == NULL)
            set->chunks[chunk] = calloc(CHUNK_SIZE, sizeof(kernel *));
        if (set->chunks[chunk] == NULL || !(record = aligned_alloc(APART, sizeof *record)))
            return NULL;
        *record = (kernel){.set = set, .address = index, .gate = GATE_CLOSED};
        set->chunks[index / CHUNK_SIZE][index % CHUNK_SIZE] = record;
        set->record_count++;
    }
    record->address += UINT64_C(1) << INDEX_BITS;
    record->gate += UINT64_C(1) << INDEX_BITS;
    return record;
}

/* By id */

static kernel **place_of(kernel **buckets, uint32_t count, const char *id) {
    const uint64_t hash = fnv_text(FNV_START, id);
    kernel **place = &buckets[(hash ^ hash >> 32) % count];
    while (*place && strcmp((*place)->id, id) != 0)
        place = &(*place)->next;
    return place;
}

static kernel *find_by_id(const motley_kernels *set, const char *id) {
    return set->bucket_count ? *place_of(set->buckets, set->bucket_count, id) : NULL;
}

static bool make_room_for_id(motley_kernels *set) {
    const uint32_t count = 2 * set->bucket_count + 15;
    if (set->listed_count < set->bucket_count)
        return true;
    kernel **buckets = calloc(count, sizeof *buckets);
    if (!buckets)
        return false;
    for (uint32_t i = 0; i < set->bucket_count; i++)
        for (kernel *each; (each = set->buckets[i]);) {
            set->buckets[i] = each->next;
            each->next = NULL;
            *place_of(buckets, count, each->id) = each;
        }
    free(set->buckets);
    set->buckets = buckets;
    set->bucket_count = count;
    return true;
}

static void add_metrics(motley_kernel_metrics *sum, const kernel *each) {
    sum->kernels += each->state != MOTLEY_KERNEL_TERMINATED;
    sum->queued += queue_length(&each->messages);
    sum->handled += each->handled;
    sum->sent += each->sent;
    sum->refused += each->refused;
    sum->dropped += each->dropped;
    sum->turns += each->turns;
    sum->busy_ns += each->busy_ns;
}

void directory_forget(kernel *ended) {
    motley_kernels *set = ended->set;
    add_metrics(&set->forgotten, ended);
    *place_of(set->buckets, set->bucket_count, ended->id) = ended->next;
    set->listed_count--;
    ended->is_listed = false;
    free(ended->failure);
    ended->failure = NULL;
    /* One whose generations have run out is never used again. */
    if (ended->address >> INDEX_BITS == UINT32_MAX)
        return;
    ended->next = set->free_records;
    set->free_records = ended;
}

static motley_status add_kernel(motley_kernels *set, const motley_kernel_desc *desc,
                                motley_address *out_address, motley_error *error) {
    kernel *other = find_by_id(set, desc->id);
    if (set->is_shut_down)
        return MOTLEY_FAIL(error, MOTLEY_CANCELLED, "the kernels have been shut down");
    if (other && other->state != MOTLEY_KERNEL_TERMINATED)
        return MOTLEY_FAIL(error, MOTLEY_BUSY, "there is a kernel \"%s\" already", desc->id);
    if (other)
        directory_forget(other);
    kernel *made = make_room_for_id(set) ? take_record(set) : NULL;
    if (!made)
        return OUT_OF_MEMORY(error);
    made->desc = *desc;
    made->desc.id = memcpy(made->id, desc->id, strlen(desc->id) + 1);
    made->state = MOTLEY_KERNEL_CREATED;
    made->drains = made->is_removed = made->is_stalled = made->has_work_ended = false;
    made->signals = 0;
    made->refused = made->handled = made->sent = made->dropped = made->turns = made->busy_ns = 0;
    queue_init(&made->messages,
               desc->queue_capacity ? desc->queue_capacity : set->options.queue_capacity);
    made->is_listed = true;
    made->next = NULL;
    *place_of(set->buckets, set->bucket_count, made->id) = made;
    set->listed_count++;
    set->living_count++;
    *out_address = made->address;
    return MOTLEY_OK;
}

motley_status motley_kernel_create(motley_kernels *kernels, const motley_kernel_desc *desc,
                                   motley_address *out_address, motley_error *error) {
    motley_kernel_desc own = MOTLEY_INIT(motley_kernel_desc, .flags = 0);
    MOTLEY_TRY(OPTIONS_CHECK_SIZE(motley_kernel_desc, desc, error));
    if (desc)
        copy_sized(&own, desc);
    MOTLEY_TRY(options_check_flags(own.flags, MOTLEY_KERNEL_ACTIVATE_ON_LAUNCH,
                                   "motley_kernel_desc", error));
    if (!own.id || !*own.id || strlen(own.id) >= MOTLEY_KERNEL_ID_SIZE || !own.receive ||
        !out_address)
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "a kernel needs `receive`, and an id of 1 to %d bytes",
                           MOTLEY_KERNEL_ID_SIZE - 1);
    if (own.queue_capacity > MAX_CAPACITY || own.priority < MOTLEY_PRIORITY_BACKGROUND ||
        own.priority > MOTLEY_PRIORITY_CRITICAL)
        return MOTLEY_FAIL(
            error, MOTLEY_USAGE,
            "a kernel's queue holds at most %d, and its priority is a MOTLEY_PRIORITY_*",
            MAX_CAPACITY);
    (void)pthread_mutex_lock(&kernels->lock);
    const motley_status status = add_kernel(kernels, &own, out_address, error);
    (void)pthread_mutex_unlock(&kernels->lock);
    return status;
}

/* Questions */

motley_address motley_kernel_find(motley_kernels *kernels, const char *id) {
    (void)pthread_mutex_lock(&kernels->lock);
    const kernel *found = find_by_id(kernels, id);
    const motley_address address = found ? found->address : 0;
    (void)pthread_mutex_unlock(&kernels->lock);
    return address;
}

uint32_t motley_kernels_list(motley_kernels *kernels, motley_address *out_addresses,
                             uint32_t room) {
    (void)pthread_mutex_lock(&kernels->lock);
    const uint32_t count = kernels->listed_count;
    for (uint32_t i = 0, written = 0; i < kernels->record_count && written < room; i++)
        if (directory_record(kernels, i)->is_listed)
            out_addresses[written++] = directory_record(kernels, i)->address;
    (void)pthread_mutex_unlock(&kernels->lock);
    return count;
}

motley_status motley_kernel_describe(motley_kernels *kernels, motley_address address,
                                     motley_kernel_info *out_info, motley_error *error) {
    (void)pthread_mutex_lock(&kernels->lock);
    const kernel *found = directory_listed(kernels, address, error);
    if (found) {
        motley_kernel_info info =
            MOTLEY_INIT(motley_kernel_info, .state = found->state, .context = found->desc.context,
                        .failure = found->failure ? found->failure->status : MOTLEY_OK);
        memcpy(info.id, found->id, strlen(found->id));
        (void)snprintf(info.reason, sizeof info.reason, "%.*s", (int)sizeof info.reason - 1,
                       found->failure ? found->failure->message : "");
        copy_sized(out_info, &info);
    }
    (void)pthread_mutex_unlock(&kernels->lock);
    return found ? MOTLEY_OK : MOTLEY_USAGE;
}

motley_status motley_kernel_measure(motley_kernels *kernels, motley_address address,
                                    motley_kernel_metrics *out_metrics, motley_error *error) {
    motley_kernel_metrics sum = MOTLEY_INIT(motley_kernel_metrics, .kernels = 0);
    (void)pthread_mutex_lock(&kernels->lock);
    const kernel *found = address ? directory_listed(kernels, address, error) : NULL;
    if (found)
        add_metrics(&sum, found);
    else
        sum = kernels->forgotten;
    for (uint32_t i = 0; !address && i < kernels->record_count; i++)
        if (directory_record(kernels, i)->is_listed)
            add_metrics(&sum, directory_record(kernels, i));
    (void)pthread_mutex_unlock(&kernels->lock);
    if (address && !found)
        return MOTLEY_USAGE;
    copy_sized(out_metrics, &sum);
    return MOTLEY_OK;
}
