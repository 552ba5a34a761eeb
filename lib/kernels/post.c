/* Sending: the clock, the gate, and waiting for room. */
#include "internal.h"

#include <errno.h>

#define MOST_AHEAD_NS UINT64_C(60000000000)

enum { NS_PER_SECOND = 1000000000 };

typedef struct parcel {
    const char *messages;
    uint32_t count, stride;
    kernel *sender; /* NULL from outside */
    uint64_t floor; /* of the stamps: the time, or past the latest that they must follow */
    motley_receipt receipt;
} parcel;

static const motley_message *message_at(const parcel *sent, uint32_t index) {
    return (const motley_message *)(sent->messages + (size_t)index * sent->stride);
}

static motley_status check_parcel(const motley_kernels *set, parcel *sent,
                                  const motley_receipt *receipt, motley_error *error) {
    const uint64_t now = sent->floor = clock_ns(CLOCK_REALTIME);
    sent->receipt.struct_size = sizeof sent->receipt;
    if (!receipt || !sent->count || !sent->messages || !MOTLEY_HAS(message_at(sent, 0), hops))
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "sending takes at least one message, and a receipt");
    sent->stride = message_at(sent, 0)->struct_size;
    for (uint32_t i = 0; i < sent->count; i++) {
        const motley_message *each = message_at(sent, i);
        if (each->size > set->options.max_message_bytes)
            return MOTLEY_FAIL(error, MOTLEY_LIMIT, "a message has %u bytes, and may have %u",
                               each->size, set->options.max_message_bytes);
        if (each->size && !each->data)
            return MOTLEY_FAIL(error, MOTLEY_USAGE, "a message has a size, but no data");
        /* The set's own stamps are good, even after the system's clock was set back. */
        if (each->stamp > now + MOST_AHEAD_NS && each->stamp > set->clock)
            return MOTLEY_FAIL(error, MOTLEY_INVALID,
                               "a message's stamp is %.0f s ahead, and may be 60",
                               (double)(each->stamp - now) / NS_PER_SECOND);
        sent->floor = each->stamp >= sent->floor ? each->stamp + 1 : sent->floor;
    }
    return MOTLEY_OK;
}

/* Returns the first of `count` new stamps. */
static uint64_t take_stamps(motley_kernels *set, uint64_t floor, uint32_t count) {
    uint64_t last = atomic_load_explicit(&set->clock, memory_order_relaxed), first;
    do
        first = last >= floor ? last + 1 : floor;
    while (!atomic_compare_exchange_weak(&set->clock, &last, first + count - 1));
    return first;
}

/* The kernel lasts until it is left. NULL if it takes no messages. */
static kernel *enter(motley_kernels *set, motley_address address) {
    kernel *found = directory_record(set, address);
    const uint64_t open = address >> INDEX_BITS << 1;
    /* Those who are too late keep out, so that they do not hold up its end. */
    if (!found || found->gate >> (INDEX_BITS - 1) != open)
        return NULL;
    if (atomic_fetch_add(&found->gate, 1) >> (INDEX_BITS - 1) == open)
        return found;
    found->gate--;
    return NULL;
}

void motley_kernel_wake(motley_kernels *kernels, motley_address address) {
    kernel *target = enter(kernels, address);
    if (!target)
        return;
    turns_signal(target, SIGNAL_WAKE);
    target->gate--;
}

static bool lacks_bytes(const motley_kernels *set, const parcel *sent) {
    const uint32_t size = message_at(sent, sent->receipt.queued)->size;
    const uint64_t most = set->options.max_queued_bytes;
    return !sent->sender && size > SHORT_MESSAGE && most && set->long_bytes &&
           set->long_bytes + size > most;
}

/* Queues one long message, or a run of short ones, and returns how many. */
static uint32_t push(kernel *target, parcel *sent, uint32_t wanted, void *long_data) {
    uint64_t position;
    const uint32_t taken = queue_reserve(&target->messages, wanted, &position),
                   hop = sent->sender != NULL;
    const uint64_t stamp = taken ? take_stamps(target->set, sent->floor, taken) : 0;
    const motley_address from = sent->sender ? sent->sender->address : 0;
    for (uint32_t i = 0; i < taken; i++) {
        const motley_message *each = message_at(sent, sent->receipt.queued++);
        slot *held = queue_slot(&target->messages, position + i);
        held->tag = each->tag;
        held->from = from;
        held->stamp = sent->receipt.stamp = stamp + i;
        held->size = each->size;
        held->hops = each->hops + hop;
        if ((held->long_data = long_data))
            target->set->long_bytes += each->size;
        if (each->size)
            memcpy(long_data ? long_data : held->data, each->data, each->size);
        atomic_store_explicit(&held->filled_for, position + i + 1, memory_order_release);
    }
    return taken;
}

static bool has_hops_left(const motley_kernels *set, const parcel *sent, uint32_t index) {
    return message_at(sent, index)->hops <= set->options.max_hops - (sent->sender != NULL);
}

static motley_status push_all(kernel *target, parcel *sent, motley_error *error) {
    const motley_kernels *set = target->set;
    motley_receipt *receipt = &sent->receipt;
    receipt->outcome =
        target->state == MOTLEY_KERNEL_ACTIVE ? MOTLEY_RECEIPT_DELIVERED : MOTLEY_RECEIPT_PENDING;
    if (!queue_allocate(&target->messages))
        return OUT_OF_MEMORY(error);
    while (receipt->queued < sent->count) {
        if (!has_hops_left(set, sent, receipt->queued)) {
            receipt->outcome = MOTLEY_RECEIPT_TOO_MANY_HOPS;
            break;
        }
        uint32_t end = receipt->queued;
        while (end < sent->count && message_at(sent, end)->size <= SHORT_MESSAGE &&
               has_hops_left(set, sent, end))
            end++;
        void *long_data = NULL;
        if (end == receipt->queued && !(long_data = malloc(message_at(sent, end++)->size)))
            return OUT_OF_MEMORY(error);
        if (lacks_bytes(set, sent) || !push(target, sent, end - receipt->queued, long_data)) {
            free(long_data);
            receipt->outcome = MOTLEY_RECEIPT_QUEUE_FULL;
            break;
        }
    }
    return MOTLEY_OK; /* NOLINT(clang-analyzer-unix.Malloc): the queue has the long ones */
}

/* Waiting for room. Whoever makes room looks for waiters afterwards, and whoever waits looks for
 * room after saying so; one of the two sees the other. */

static bool has_room(kernel *target) {
    target->has_waiters = true;
    return queue_length(&target->messages) < target->messages.capacity;
}

static void await_in_turn(kernel *target, kernel *sender) {
    (void)pthread_mutex_lock(&target->set->lock);
    uint32_t at = 0;
    while (at < target->waiter_count && target->waiters[at] != sender->address)
        at++;
    motley_address *grown = reallocarray(target->waiters, target->waiter_count + 1, sizeof *grown);
    if (grown) {
        target->waiters = grown;
        grown[at] = sender->address;
        target->waiter_count += at == target->waiter_count;
    }
    const bool may_go_on = has_room(target) || !grown;
    (void)pthread_mutex_unlock(&target->set->lock);
    if (may_go_on)
        turns_signal(sender, SIGNAL_WAKE);
}

void post_wake_waiters(kernel *own) {
    motley_kernels *set = own->set;
    (void)pthread_mutex_lock(&set->lock);
    own->has_waiters = false;
    for (uint32_t i = 0; i < own->waiter_count; i++)
        motley_kernel_wake(set, own->waiters[i]);
    free(own->waiters);
    own->waiters = NULL;
    own->waiter_count = 0;
    (void)pthread_cond_broadcast(&set->has_changed);
    (void)pthread_mutex_unlock(&set->lock);
}

/* False once the time is up. */
static bool await_outside(motley_kernels *set, motley_address to, const parcel *sent,
                          uint64_t end_ns) {
    const struct timespec end = {(time_t)(end_ns / NS_PER_SECOND), (long)(end_ns % NS_PER_SECOND)};
    int cause = 0;
    (void)pthread_mutex_lock(&set->lock);
    set->waiting_for_bytes++;
    kernel *target = directory_listed(set, to, NULL);
    if (target && target->state < MOTLEY_KERNEL_TERMINATING &&
        (!has_room(target) || lacks_bytes(set, sent)))
        cause = pthread_cond_clockwait(&set->has_changed, &set->lock, CLOCK_MONOTONIC, &end);
    set->waiting_for_bytes--;
    (void)pthread_mutex_unlock(&set->lock);
    return cause != ETIMEDOUT && steady_ns() < end_ns;
}

static motley_status deliver(motley_kernels *set, motley_address to, parcel *sent, bool is_last_try,
                             motley_error *error) {
    kernel *target = enter(set, to);
    const uint32_t before = sent->receipt.queued;
    sent->receipt.outcome = MOTLEY_RECEIPT_NOT_FOUND;
    if (!target)
        return MOTLEY_OK;
    const motley_status status = push_all(target, sent, error);
    const uint32_t outcome = sent->receipt.outcome;
    if (sent->receipt.queued > before)
        turns_signal(target, SIGNAL_LOOK);
    if (outcome == MOTLEY_RECEIPT_TOO_MANY_HOPS ||
        (outcome == MOTLEY_RECEIPT_QUEUE_FULL && is_last_try))
        target->refused += sent->count - sent->receipt.queued;
    if (outcome == MOTLEY_RECEIPT_QUEUE_FULL && sent->sender)
        await_in_turn(target, sent->sender);
    target->gate--;
    return status;
}

motley_status motley_kernel_send(motley_kernels *kernels, motley_address to,
                                 const motley_message *messages, uint32_t count,
                                 uint64_t timeout_ns, motley_receipt *out_receipt,
                                 motley_error *error) {
    parcel sent = {(const char *)messages, .count = count};
    MOTLEY_TRY(check_parcel(kernels, &sent, out_receipt, error));
    const uint64_t start_ns = timeout_ns ? steady_ns() : 0;
    const uint64_t end_ns = timeout_ns < INT64_MAX - start_ns ? start_ns + timeout_ns : INT64_MAX;
    motley_status status;
    for (bool has_time = timeout_ns != 0;; has_time = await_outside(kernels, to, &sent, end_ns))
        if ((status = deliver(kernels, to, &sent, !has_time, error)) ||
            sent.receipt.outcome != MOTLEY_RECEIPT_QUEUE_FULL || !has_time)
            break;
    if (timeout_ns && sent.receipt.outcome == MOTLEY_RECEIPT_QUEUE_FULL)
        sent.receipt.outcome = MOTLEY_RECEIPT_TIMED_OUT;
    copy_sized(out_receipt, &sent.receipt);
    return status;
}

motley_status motley_turn_send(motley_turn *turn, motley_address to, const motley_message *messages,
                               uint32_t count, motley_receipt *out_receipt, motley_error *error) {
    kernel *own = ((turn_state *)turn)->own;
    parcel sent = {(const char *)messages, count, .sender = own};
    if (own->set->options.flags & MOTLEY_KERNELS_NO_MESSAGING)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "messaging between kernels is switched off");
    MOTLEY_TRY(check_parcel(own->set, &sent, out_receipt, error));
    const motley_status status = deliver(own->set, to, &sent, true, error);
    count_up(&own->sent, sent.receipt.queued);
    copy_sized(out_receipt, &sent.receipt);
    return status;
}
