#include "policies.h"

#include "names.h"

#include <pthread.h>

/* How often a worker looks for tasks that were left with an earlier policy, however busy it is. */
enum { LEFTOVER_PERIOD = 16 };

typedef struct policy_entry {
    const plugin *owner;
    const motley_policy *table;
    atomic_bool was_used;
    pthread_mutex_t lock;
} policy_entry;

struct policy_set {
    _Atomic(policy_entry *) current;
    uint32_t count;
    policy_entry *entries;
};

static void *enter(policy_entry *entry) {
    if (!(entry->table->flags & MOTLEY_POLICY_CONCURRENT))
        (void)pthread_mutex_lock(&entry->lock);
    return entry->owner->instance;
}

static void leave(policy_entry *entry) {
    if (!(entry->table->flags & MOTLEY_POLICY_CONCURRENT))
        (void)pthread_mutex_unlock(&entry->lock);
}

/* Tickets. The `reserved` field numbers a ticket's policy from 1. */

static policy_entry *keeper_of(const policy_set *set, const motley_ticket *ticket) {
    uint32_t number = __atomic_load_n(&ticket->reserved, __ATOMIC_ACQUIRE);
    return number ? &set->entries[number - 1] : NULL;
}

void policies_push(policy_set *set, motley_ticket *ticket, uint32_t worker) {
    policy_entry *entry = keeper_of(set, ticket);
    if (!entry) {
        entry = set->current;
        __atomic_store_n(&ticket->reserved, (uint32_t)(entry - set->entries) + 1, __ATOMIC_RELEASE);
    }
    entry->table->push(enter(entry), ticket, worker);
    leave(entry);
}

static motley_ticket *pop_from(policy_entry *entry, uint32_t worker) {
    motley_ticket *ticket = entry->table->pop(enter(entry), worker);
    leave(entry);
    return ticket;
}

motley_ticket *policies_pop(policy_set *set, uint32_t worker, uint32_t turn) {
    motley_ticket *ticket = turn % LEFTOVER_PERIOD ? pop_from(set->current, worker) : NULL;
    for (uint32_t i = 0; !ticket && i < set->count; i++) {
        policy_entry *entry = &set->entries[(turn / LEFTOVER_PERIOD + i) % set->count];
        if (entry->was_used)
            ticket = pop_from(entry, worker);
    }
    return ticket;
}

bool policies_remove(policy_set *set, motley_ticket *ticket) {
    policy_entry *entry = keeper_of(set, ticket);
    if (!entry || !entry->table->remove)
        return false;
    bool removed = entry->table->remove(enter(entry), ticket);
    leave(entry);
    return removed;
}

bool policies_want_done(const policy_set *set, const motley_ticket *ticket) {
    const policy_entry *entry = keeper_of(set, ticket);
    return entry && entry->table->done;
}

void policies_done(policy_set *set, motley_ticket *ticket, uint32_t worker, double seconds) {
    policy_entry *entry = keeper_of(set, ticket);
    entry->table->done(enter(entry), ticket, worker, seconds);
    leave(entry);
}

/* Decisions */

motley_status policies_place(policy_set *set, const motley_placement *placement,
                             motley_error *error) {
    policy_entry *entry = set->current;
    motley_status status = entry->table->place(enter(entry), placement, error);
    leave(entry);
    return status;
}

uint32_t policies_choose(policy_set *set, const motley_decision *decision) {
    policy_entry *entry = set->current;
    uint32_t chosen = MOTLEY_NONE;
    if (entry->table->choose) {
        chosen = entry->table->choose(enter(entry), decision);
        leave(entry);
    }
    if (chosen < decision->choice_count)
        return chosen;
    return decision->planned == MOTLEY_NONE ? 0 : decision->planned;
}

static double seconds_to_end(const motley_choice *choice) {
    return choice->seconds + (choice->backlog_seconds > choice->transfer_seconds
                                  ? choice->backlog_seconds
                                  : choice->transfer_seconds);
}

/* A policy that leaves the choice to its plans has none here, so the first to end is taken. */
uint32_t motley_runtime_choose(motley_runtime *runtime, const motley_decision *decision) {
    const policy_entry *entry = runtime->policies->current;
    uint32_t best = 0;
    if (entry->table->choose && decision->choice_count > 1)
        return policies_choose(runtime->policies, decision);
    for (uint32_t i = 1; i < decision->choice_count; i++)
        best = seconds_to_end(decision->choices[i]) < seconds_to_end(decision->choices[best])
                   ? i
                   : best;
    return best;
}

void policies_device_changed(policy_set *set, uint32_t index, bool usable) {
    for (policy_entry *entry = set->entries; entry < set->entries + set->count; entry++)
        if (entry->table->device_changed) {
            entry->table->device_changed(enter(entry), index, usable);
            leave(entry);
        }
}

/* The one in use */

static motley_status use_policy(policy_set *set, const char *name, const char *origin,
                                motley_error *error) {
    name_list found = {""};
    for (policy_entry *entry = set->entries; entry < set->entries + set->count; entry++) {
        if (strcmp(entry->owner->info.name, name) == 0) {
            entry->was_used = true;
            set->current = entry;
            return MOTLEY_OK;
        }
        name_list_add(&found, entry->owner->info.name);
    }
    return MOTLEY_FAIL(error, MOTLEY_USAGE, "%sunknown policy \"%s\"; found: %s%s", origin, name,
                       name_list_text(&found), name_hint(found.text, name).text);
}

const char *motley_runtime_policy(const motley_runtime *runtime) {
    const policy_entry *entry = runtime->policies->current;
    return entry->owner->info.name;
}

motley_status motley_runtime_set_policy(motley_runtime *runtime, const char *name,
                                        motley_error *error) {
    REQUIRE(runtime && runtime->policies && name, error);
    return use_policy(runtime->policies, name, "", error);
}

motley_status policies_create(motley_runtime *runtime, motley_error *error) {
    policy_set *set;
    if (!ARENA_NEW(&runtime->memory, set, 1) ||
        !ARENA_NEW(&runtime->memory, set->entries, runtime->plugins.count))
        return OUT_OF_MEMORY(error);
    for (uint32_t i = 0; i < runtime->plugins.count; i++) {
        const plugin *loaded = runtime->plugins.items[i];
        if (loaded->policy.place)
            set->entries[set->count++] = (policy_entry){
                .owner = loaded, .table = &loaded->policy, .lock = PTHREAD_MUTEX_INITIALIZER};
    }
    const setting *chosen = settings_find(&runtime->settings, "policy");
    MOTLEY_TRY(use_policy(set, chosen->texts.items[0], chosen->origin, error));
    for (uint32_t i = 0; i < runtime->devices.count; i++)
        policies_device_changed(set, i, true);
    runtime->policies = set;
    return MOTLEY_OK;
}
