#include "residency.h"

#include "bulk.h"
#include "policies.h"

static memory_space *space_of(const replica *copy) {
    return &copy->of->runtime->dispatcher->spaces[copy->space];
}

motley_status spaces_create(motley_runtime *runtime, motley_error *error) {
    memory_space *spaces;
    if (!ARENA_NEW(&runtime->memory, spaces, runtime->spaces.count))
        return OUT_OF_MEMORY(error);
    for (uint32_t i = 0; i < runtime->spaces.count; i++)
        spaces[i] = (memory_space){.where = &runtime->spaces.items[i], .limit = UINT64_MAX};
    for (uint32_t i = 0; i < runtime->devices.count; i++) {
        const motley_device_info *info = &runtime->devices.items[i]->info;
        if (info->space != HOST_SPACE && info->profile->memory_bytes)
            spaces[info->space].limit = info->profile->memory_bytes;
    }
    runtime->dispatcher->spaces = spaces;
    return MOTLEY_OK;
}

motley_status motley_runtime_space(motley_runtime *runtime, uint32_t space_index,
                                   motley_space_usage *out_usage, motley_error *error) {
    REQUIRE(runtime && out_usage && MOTLEY_HAS(out_usage, evictions), error);
    REQUIRE(space_index != HOST_SPACE && space_index < runtime->spaces.count, error);
    const memory_space *memory = &runtime->dispatcher->spaces[space_index];
    out_usage->limit_bytes = memory->limit == UINT64_MAX ? 0 : memory->limit;
    out_usage->used_bytes = memory->used;
    out_usage->peak_bytes = memory->peak;
    out_usage->bytes_in = memory->bytes_in;
    out_usage->bytes_out = memory->bytes_out;
    out_usage->evictions = memory->evictions;
    return MOTLEY_OK;
}

/* Replicas' memory */

uint64_t footprint_of(uint64_t bytes) {
    return bytes ? (bytes + CACHE_LINE - 1) & ~(uint64_t)(CACHE_LINE - 1) : CACHE_LINE;
}

static void unlist(memory_space *memory, replica *copy) {
    *(copy->older ? &copy->older->newer : &memory->oldest) = copy->newer;
    *(copy->newer ? &copy->newer->older : &memory->newest) = copy->older;
}

static void list_as_newest(memory_space *memory, replica *copy) {
    copy->older = memory->newest;
    copy->newer = NULL;
    *(memory->newest ? &memory->newest->newer : &memory->oldest) = copy;
    memory->newest = copy;
}

/* A failed copy that nobody has heard of was one of the old contents. */
static void make_stale(replica *copy) {
    copy->state = REPLICA_STALE;
    (void)fence_result(&copy->arrival, NULL);
}

static void free_replica(replica *copy) {
    make_stale(copy);
    if (!copy->is_allocated)
        return;
    copy->is_allocated = false;
    if (copy->space == HOST_SPACE) {
        bulk_free(copy->of->owns_host ? copy->handle : NULL);
        return;
    }
    memory_space *memory = space_of(copy);
    const plugin *owner = memory->where->owner;
    unlist(memory, copy);
    owner->processor.free(owner->instance, memory->where->local_index, copy->handle);
    memory->used -= footprint_of(copy->of->bytes);
}

size_t datum_size(uint32_t space_count) {
    return sizeof(datum) + space_count * sizeof(replica);
}

void datum_init(datum *fresh, motley_runtime *runtime, uint32_t space_count, const char *name) {
    *fresh = (datum){.runtime = runtime, .name = name, .space_count = space_count};
    for (uint32_t i = 0; i < space_count; i++)
        fresh->replicas[i] = (replica){.of = fresh, .space = i};
}

void datum_begin(datum *bytes, uint64_t size, void *host, bool has_contents) {
    replica *at_home = &bytes->replicas[HOST_SPACE];
    bytes->bytes = size;
    bytes->owns_host = !host;
    at_home->handle = host;
    at_home->is_allocated = host != NULL;
    at_home->state = has_contents ? REPLICA_VALID : REPLICA_STALE;
}

motley_status datum_allocate_host(datum *bytes, motley_error *error) {
    replica *at_home = &bytes->replicas[HOST_SPACE];
    if (at_home->is_allocated)
        return MOTLEY_OK;
    at_home->handle = bulk_allocate(bytes->bytes);
    at_home->is_allocated = at_home->handle != NULL;
    return at_home->is_allocated ? MOTLEY_OK : OUT_OF_MEMORY(error);
}

void datum_drop(datum *bytes) {
    for (uint32_t i = 0; i < bytes->space_count; i++)
        free_replica(&bytes->replicas[i]);
}

void replica_make_sole(replica *written) {
    datum *bytes = written->of;
    for (replica *other = bytes->replicas; other < bytes->replicas + bytes->space_count; other++)
        if (other != written && other->space == HOST_SPACE)
            make_stale(other);
        else if (other != written)
            free_replica(other);
}

/* Loss */

static void lose_space(motley_runtime *runtime, uint32_t space_index) {
    memory_space *memory = &runtime->dispatcher->spaces[space_index];
    memory->is_lost = true;
    for (replica *copy = memory->oldest; copy; copy = copy->newer)
        if (copy->state == REPLICA_VALID)
            copy->state = REPLICA_STALE;
}

void device_lose(motley_runtime *runtime, const device *lost, const char *reason) {
    uint32_t where = lost->info.space;
    if (where != HOST_SPACE)
        lose_space(runtime, where);
    for (uint32_t i = 0; i < runtime->devices.count; i++) {
        device *each = runtime->devices.items[i];
        bool is_affected = each == lost || (where != HOST_SPACE && each->info.space == where);
        if (!is_affected || atomic_exchange(&each->is_lost, true))
            continue;
        runtime_log(runtime, MOTLEY_LOG_WARNING, "device %s is lost, and gets no more work: %s",
                    each->info.name, reason);
        policies_device_changed(runtime->policies, i, false);
    }
}

uint32_t devices_lost(const motley_runtime *runtime) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < runtime->devices.count; i++)
        count += runtime->devices.items[i]->is_lost;
    return count;
}

/* Copies */

const device *device_with_space(const motley_runtime *runtime, uint32_t space_index) {
    uint32_t i = 0;
    while (runtime->devices.items[i]->info.space != space_index)
        i++;
    return runtime->devices.items[i];
}

static void copy_ended(event *happened) {
    replica *arrived = CONTAINER_OF(happened, replica, arrival.ended);
    datum *bytes = arrived->of;
    const replica *far = arrived->space == HOST_SPACE ? arrived->source : arrived;
    const device *where = device_with_space(bytes->runtime, far->space);
    if (arrived->arrival.status == MOTLEY_DEVICE_LOST)
        device_lose(bytes->runtime, where, text_or_empty(arrived->arrival.message));
    bool has_failed = arrived->arrival.status != MOTLEY_OK || space_of(arrived)->is_lost;
    arrived->state = has_failed ? REPLICA_STALE : REPLICA_VALID;
    arrived->failed_copies += has_failed;
    arrived->source->pins--;
    bytes->transfers--;
    bytes->runtime->dispatcher->copies_ended++;
    if (has_failed)
        return;
    if (arrived->space != HOST_SPACE)
        space_of(arrived)->bytes_in += bytes->bytes;
    if (arrived->source->space != HOST_SPACE)
        space_of(arrived->source)->bytes_out += bytes->bytes;
    span_between(bytes->runtime, arrived->arrival.start_ns, arrived->arrival.end_ns, "copy",
                 bytes->name, where);
}

static motley_view view_of_bytes(const replica *copy) {
    return (motley_view)MOTLEY_INIT(motley_view, .dtype = MOTLEY_UINT8, .rank = 1,
                                    .dims = {(int64_t)copy->of->bytes}, .data = copy->handle);
}

static void start_copy(replica *to, replica *from) {
    const plugin *owner = space_of(to->space == HOST_SPACE ? from : to)->where->owner;
    to->state = REPLICA_ARRIVING;
    to->source = from;
    from->pins++;
    to->of->transfers++;
    to->of->runtime->dispatcher->copies_started++;
    to->from = view_of_bytes(from);
    to->to = view_of_bytes(to);
    to->copy = (motley_copy)MOTLEY_INIT(
        motley_copy, .fence = &to->arrival.shown, .from_space = space_of(from)->where->local_index,
        .to_space = space_of(to)->where->local_index, .from = &to->from, .to = &to->to);
    fence_arm(&to->arrival, to->of->runtime, copy_ended);
    motley_error error;
    motley_status status = owner->processor.copy(owner->instance, &to->copy, error_clear(&error));
    fence_take_answer(&to->arrival, status, &error);
}

static const plugin *peer_group(const motley_runtime *runtime, uint32_t space_index) {
    if (space_index == HOST_SPACE)
        return NULL;
    const device *first = device_with_space(runtime, space_index);
    return first->info.flags & MOTLEY_DEVICE_HAS_PEERS ? first->owner : NULL;
}

replica *datum_peer(datum *bytes, uint32_t space_index) {
    if (bytes->replicas[HOST_SPACE].state == REPLICA_VALID)
        return NULL;
    const plugin *group = peer_group(bytes->runtime, space_index);
    for (uint32_t i = 0; group && i < bytes->space_count; i++)
        if (bytes->replicas[i].state == REPLICA_VALID && peer_group(bytes->runtime, i) == group)
            return &bytes->replicas[i];
    return NULL;
}

/* Copies between devices that are not peers go by way of the host. */
motley_status replica_fetch(replica *wanted, motley_error *error) {
    datum *bytes = wanted->of;
    if (wanted->state != REPLICA_STALE)
        return wanted->state == REPLICA_VALID ? MOTLEY_OK : MOTLEY_PENDING;
    MOTLEY_TRY(fence_result(&wanted->arrival, error));
    replica *peer = datum_peer(bytes, wanted->space), *source = peer ? peer : bytes->replicas;
    if (wanted->space == HOST_SPACE)
        MOTLEY_TRY(datum_allocate_host(bytes, error));
    else if (!peer)
        MOTLEY_TRY(replica_fetch(source, error));
    while (source < bytes->replicas + bytes->space_count && source->state != REPLICA_VALID)
        source++;
    if (source == bytes->replicas + bytes->space_count || space_of(wanted)->is_lost)
        return MOTLEY_FAIL(error, MOTLEY_DEVICE_LOST, "\"%s\" was on a device that is lost",
                           bytes->name);
    if (!bytes->bytes) {
        wanted->state = REPLICA_VALID;
        return MOTLEY_OK;
    }
    start_copy(wanted, source);
    return MOTLEY_PENDING;
}

/* Eviction */

/* Frees `wanted` bytes, least recently used first; the only copy of something goes home first.
 * MOTLEY_PENDING if that, or another job, must end before there is room. */
static motley_status evict(memory_space *memory, uint64_t wanted, motley_error *error) {
    uint64_t freed = 0, leaving = 0;
    bool may_change = memory->jobs > 1;
    for (replica *copy = memory->oldest, *newer; copy && freed + leaving < wanted; copy = newer) {
        replica *at_home = &copy->of->replicas[HOST_SPACE];
        newer = copy->newer;
        may_change |= copy->of->transfers > 0;
        bool is_leaving = at_home->state == REPLICA_ARRIVING && at_home->source == copy;
        if (copy->pins > is_leaving || copy->state == REPLICA_ARRIVING)
            continue;
        motley_status status =
            is_leaving || copy->state == REPLICA_VALID ? replica_fetch(at_home, error) : MOTLEY_OK;
        if (status != MOTLEY_OK && status != MOTLEY_PENDING)
            return status;
        *(status == MOTLEY_OK ? &freed : &leaving) += footprint_of(copy->of->bytes);
        if (status == MOTLEY_OK) {
            free_replica(copy);
            memory->evictions++;
        }
    }
    if (freed >= wanted)
        return MOTLEY_OK;
    return leaving || may_change ? MOTLEY_PENDING : MOTLEY_NO_MEMORY;
}

/* A device may be full before its limit, through fragmentation or other programs. Then one replica
 * after another makes way. */
static motley_status allocate_on_device(replica *wanted, motley_error *error) {
    memory_space *memory = space_of(wanted);
    const plugin *owner = memory->where->owner;
    uint64_t size = footprint_of(wanted->of->bytes);
    motley_error_set(error, MOTLEY_NO_MEMORY, "its memory is too small");
    if (memory->used + size > memory->limit)
        MOTLEY_TRY(evict(memory, memory->used + size - memory->limit, error));
    motley_status status;
    while ((status = owner->processor.allocate(owner->instance, memory->where->local_index, size,
                                               &wanted->handle, error)) == MOTLEY_NO_MEMORY)
        MOTLEY_TRY(evict(memory, 1, error));
    if (status != MOTLEY_OK)
        return status == MOTLEY_PENDING ? MOTLEY_FAILED : status;
    wanted->is_allocated = true;
    const uint64_t used = atomic_fetch_add(&memory->used, size) + size;
    if (used > memory->peak)
        memory->peak = used;
    return MOTLEY_OK;
}

motley_status replica_reserve(replica *wanted, motley_error *error) {
    if (wanted->space == HOST_SPACE)
        return datum_allocate_host(wanted->of, error);
    if (wanted->is_allocated)
        unlist(space_of(wanted), wanted);
    else
        MOTLEY_TRY(allocate_on_device(wanted, error));
    list_as_newest(space_of(wanted), wanted);
    return MOTLEY_OK;
}
