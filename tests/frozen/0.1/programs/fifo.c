/* A policy: each piece of a graph goes to its fastest device, and tasks run in the order in which
 * they became ready. It is not MOTLEY_POLICY_CONCURRENT, so the core does the locking.
 *
 *     cc -shared -fPIC fifo.c $(pkg-config --cflags motley) -o fifo.so
 *     motley plugin check fifo.so
 *     motley bench MODEL --plugin-dir . --policy fifo */
#include <motley/policy.h>
#include <stdlib.h>

/* The tickets are linked through a slot of their own, so a push allocates nothing. */
enum { NEXT = 0 };

typedef struct queue {
    motley_ticket *first, *last;
} queue;

/* Greedy: it ignores what the edges between devices cost. */
static motley_status place(void *instance, const motley_placement *placement, motley_error *error) {
    (void)instance, (void)error;
    for (uint32_t i = 0; i < placement->group_count; i++) {
        motley_group *group = placement->groups[i];
        group->chosen = 0;
        for (uint32_t k = 1; k < group->choice_count; k++)
            if (group->choices[k]->seconds < group->choices[group->chosen]->seconds)
                group->chosen = k;
    }
    return MOTLEY_OK;
}

static void push(void *instance, motley_ticket *ticket, uint32_t worker) {
    (void)worker;
    queue *ready = instance;
    ticket->slot[NEXT] = NULL;
    if (ready->first)
        ready->last->slot[NEXT] = ticket;
    else
        ready->first = ticket;
    ready->last = ticket;
}

static motley_ticket *pop(void *instance, uint32_t worker) {
    (void)worker;
    queue *ready = instance;
    motley_ticket *ticket = ready->first;
    if (ticket)
        ready->first = ticket->slot[NEXT];
    return ticket;
}

/* Each runtime gets a queue of its own. */
static motley_status create(const motley_host *host, void **out_instance, motley_error *error) {
    (void)host;
    *out_instance = calloc(1, sizeof(queue));
    return *out_instance ? MOTLEY_OK : MOTLEY_FAIL(error, MOTLEY_NO_MEMORY, "out of memory");
}

const motley_plugin *motley_plugin_v1(void) {
    static const motley_policy policy =
        MOTLEY_INIT(motley_policy, .place = place, .push = push, .pop = pop);
    static const motley_interface interface =
        MOTLEY_INIT(motley_interface, .name = MOTLEY_POLICY_INTERFACE, .table = &policy);
    static const motley_plugin plugin = MOTLEY_INIT(
        motley_plugin, .name = "fifo", .version = "1.0", .summary = "An example: first come first",
        .interface_count = 1, .interfaces = &interface, .create = create, .destroy = free);
    return &plugin;
}
