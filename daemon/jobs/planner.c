#include "daemon/node/shift.h"
#include "daemon/store/owners.h"
#include "preemption.h"
#include "purchase.h"

#include <stdlib.h>

enum {
    QUICK_US = 2000,      /* jobs that take less share a shift, */
    SHIFT_US = 10000,     /* of about this length */
    UNKNOWN_US = 1000000, /* what a job counts for until it has run longer, or ended */
    NODE_DELAY_US = 5000000,
    DECISIONS_A_ROUND = 2000 /* every write waits for the round */
};

typedef struct head {
    stored_job job; /* its id is 0 once the line is empty or held up */
    owner_caps caps;
    double use; /* its owner's, in seconds of a whole node */
} head;

typedef struct round_state {
    planning *plan;
    transaction *within;
    head *heads;
    head **order; /* a heap of those that are neither held up nor empty; the next is first */
    size_t head_count, order_count;
    bool is_disordered; /* the use of a head other than the first has changed */
} round_state;

/* The order of the lines */

static double use_of(const round_state *round, int64_t owner) {
    double use = store_recent_use(round->within, owner, &round->plan->rules);
    FOR_EACH_NODE (node, round->within)
        for (const lease *held = node->leases; held; held = lease_next_shift(held))
            if (held->owner == owner)
                use += capacity_share(&node->traits.has, &held->held) *
                       (double)(transaction_now(round->within) - held->leased_us + UNKNOWN_US) /
                       1e6;
    return use;
}

static void find_heads(round_state *round) {
    stored_job job;
    size_t room = 0;
    for (const char *after = "";
         store_first_of_next_line(round->within, after, &round->plan->rules, &job);) {
        if (round->head_count == room) {
            room = room * 2 + 8;
            head *grown = reallocarray(round->heads, room, sizeof *grown);
            if (!grown) {
                stored_job_free(&job);
                transaction_lacks_memory(round->within);
                return;
            }
            round->heads = grown;
        }
        owner_record owner;
        (void)store_get_owner(round->within, job.owner, &owner);
        head *added = &round->heads[round->head_count++];
        *added = (head){job, owner.caps, 0};
        after = added->job.line;
    }
    for (size_t i = 0; round->head_count > 1 && i < round->head_count; i++)
        round->heads[i].use = use_of(round, round->heads[i].job.owner);
}

static bool goes_before(const head *a, const head *b) {
    if (a->job.spec.priority != b->job.spec.priority)
        return a->job.spec.priority > b->job.spec.priority;
    double a_use = a->use / a->caps.weight, b_use = b->use / b->caps.weight;
    return a_use != b_use ? a_use < b_use : a->job.id < b->job.id;
}

static void sift_down(const round_state *round, size_t at) {
    head **order = round->order;
    for (size_t child; (child = 2 * at + 1) < round->order_count; at = child) {
        child += child + 1 < round->order_count && goes_before(order[child + 1], order[child]);
        if (!goes_before(order[child], order[at]))
            return;
        head *sunk = order[at];
        order[at] = order[child];
        order[child] = sunk;
    }
}

/* Only the first head has moved up or left since the last call. */
static head *next_head(round_state *round) {
    if (!round->order_count)
        return NULL;
    if (!round->order[0]->job.id)
        round->order[0] = round->order[--round->order_count];
    for (size_t at = round->is_disordered ? round->order_count / 2 : 1; at-- > 0;)
        sift_down(round, at);
    round->is_disordered = false;
    return round->order_count ? round->order[0] : NULL;
}

/* What becomes of a head */

static void hold_up(round_state *round, head *first, const char *why) {
    held_line *held = &round->plan->held_lines[round->plan->held_count++];
    *held = (held_line){.first_job = first->job.id};
    memcpy(held->line, first->job.line, sizeof held->line);
    (void)snprintf(held->why, sizeof held->why, "%s", why);
    stored_job_free(&first->job);
}

static void move_up(const round_state *round, head *first) {
    stored_job passed = first->job;
    (void)store_first_in_line(round->within, passed.line, &round->plan->rules, &first->job);
    stored_job_free(&passed);
}

/* Fails the head, or with `until_us` puts it off; the next of its line takes its place. */
static void pass_over(round_state *round, head *first, const char *reason, int64_t until_us) {
    if (until_us)
        store_delay_job(round->within, &first->job, until_us, reason);
    else
        store_fail_job(round->within, &first->job, reason, &round->plan->rules);
    round->plan->due_us = sooner(round->plan->due_us, until_us);
    move_up(round, first);
}

/* Buying */

static void on_outbid(void *context, int64_t job) {
    planning *plan = context;
    for (lease *held = lease_of_job(plan->within, job, NULL); held; held = held->next_of_job)
        if (held->job == job && held->purpose == LEASE_BOUGHT && !held->rank)
            preemption_stop(plan, held);
}

static purchase purchase_at(round_state *round, const seat *place) {
    planning *plan = round->plan;
    return (purchase){.node = place->node,
                      .held = place->held,
                      .meters = place->node->id == plan->own_node ? plan->meters : NULL,
                      .on_outbid = on_outbid,
                      .context = plan,
                      .refusal = MOTLEY_ERROR_INIT};
}

/* With `has_hope`, a node that is full now may yet make a better offer. */
static void take_refusal(round_state *round, head *first, const purchase *refused, bool has_hope) {
    const bool is_pending = refused->refusal.status == MOTLEY_PENDING;
    const bool holds_up = has_hope || (is_pending && !refused->retry_us);
    char reason[sizeof refused->refusal.message + 32];
    (void)snprintf(reason, sizeof reason, "%s%s",
                   holds_up     ? "the market, which says: "
                   : is_pending ? MARKET_DELAY
                                : "",
                   refused->refusal.message);
    if (!holds_up) {
        pass_over(round, first, reason, refused->retry_us);
        return;
    }
    const grant awaited = purchase_awaited(round->within, refused);
    placement_take(round->plan, refused->node, &awaited);
    round->plan->due_us = sooner(round->plan->due_us, refused->retry_us);
    hold_up(round, first, reason);
}

/* Leasing */

static bool can_follow(const stored_job *first, const stored_job *next) {
    return next->id && next->signature == first->signature && !json_is_object(next->claim) &&
           next->spec.ranks == 1 &&
           json_equal(json_object_get(next->json, "requirements"),
                      json_object_get(first->json, "requirements"));
}

/* Where GPUs are counted against a cap, each job is leased by itself. So is each of a stranger's,
 * who is paid by the time from the lease to the result. */
static int64_t quick_us(const round_state *round, const head *first, const lease *terms) {
    const int64_t us = durations_recall(round->plan->known, first->job.signature, terms->node->id);
    return us < QUICK_US && first->job.spec.ranks == 1 && terms->purpose == LEASE_BOUGHT &&
                   (terms->node->flags & NODE_IS_TRUSTED) &&
                   (!terms->held.gpus || first->caps.max_gpus == NO_CAP)
               ? us
               : -1;
}

/* Leases the head, and after a quick one its like, on the same grant. */
static void lease_shift(round_state *round, head *first, lease *ranks) {
    const int64_t each_us = quick_us(round, first, ranks);
    const seat place = {ranks->node, ranks->held};
    stored_job last = stored_job_share(&first->job);
    int64_t count = 0;
    for (int64_t i = 0; i < last.spec.ranks; i++)
        placement_take(round->plan, ranks[i].node, &ranks[i].held);
    for (;;) {
        store_lease_job(round->within, &first->job, ranks, (size_t)first->job.spec.ranks);
        last.id = first->job.id;
        move_up(round, first);
        if (++count == MAX_SHIFT_LENGTH || each_us < 0 || count >= SHIFT_US / (each_us + 1) ||
            !can_follow(&last, &first->job))
            break;
        /* They buy one after another, so all get one price, and the last keeps the capacity. */
        funds_release(round->within, &last, 0);
        purchase next = purchase_at(round, &place);
        if (purchase_make(round->within, &first->job, &next) != MOTLEY_OK)
            break;
    }
    const double seconds = each_us < 0 ? UNKNOWN_US / 1e6 : (double)(count * each_us) / 1e6;
    for (head *each = round->heads; each < round->heads + round->head_count; each++)
        if (each->job.owner == last.owner) {
            each->use += capacity_share(&place.node->traits.has, &place.held) * seconds *
                         (double)last.spec.ranks;
            round->is_disordered |= each != first;
        }
    stored_job_free(&last);
}

/* The first rank buys for all, as they are all the house's. A check is the house's own affair. */
static void place_job(round_state *round, head *first, survey *found) {
    const stored_job *job = &first->job;
    const bool is_check = stored_job_claimed(job);
    lease ranks[MAX_RANKS];
    purchase bought;
    do {
        const seat place = placement_choose(round->plan, job, found);
        bought = purchase_at(round, &place);
    } while (!is_check && purchase_make(round->within, job, &bought) != MOTLEY_OK &&
             found->free_count >= (size_t)job->spec.ranks);
    if (bought.refusal.status != MOTLEY_OK) {
        take_refusal(round, first, &bought, found->full_count > 0);
        return;
    }
    *ranks = (lease){.node = bought.node,
                     .held = bought.held,
                     .shift = job->id,
                     .hourly = bought.hourly * job->spec.ranks,
                     .purpose = is_check ? LEASE_CHECK : LEASE_BOUGHT};
    for (int64_t i = 1; i < job->spec.ranks; i++) {
        const seat place = placement_choose(round->plan, job, found);
        ranks[i] = (lease){.node = place.node, .held = place.held, .shift = job->id};
    }
    lease_shift(round, first, ranks);
}

/* Waiting */

static void preempt(round_state *round, head *first, seat *place) {
    purchase kept = purchase_at(round, place); /* by the market, until the job is leased */
    if (!stored_job_claimed(&first->job) && purchase_make(round->within, &first->job, &kept)) {
        take_refusal(round, first, &kept, !roster_is_lone(round->within));
        return;
    }
    funds_note_waiting(round->within, &first->job, true);
    preemption_make_room(round->plan, &first->job.spec, place);
    placement_take(round->plan, place->node, &place->held);
    hold_up(round, first, "background work to stop");
}

/* What it waits for is kept from the jobs behind it, or a stream of smaller ones would pass it for
 * ever. */
static void wait_for_room(round_state *round, head *first, survey *found, int64_t most_gpus) {
    const job_spec *spec = &first->job.spec;
    for (seat *place = found->full; place < found->full + found->full_count; place++)
        if (preemption_would_help(round->plan, spec, place)) {
            preempt(round, first, place);
            return;
        }
    char why[WHY_SIZE];
    const pool_node *node = found->full->node;
    if (spec->ranks > 1)
        (void)snprintf(why, sizeof why, "%d nodes at once, and %zu have room", (int)spec->ranks,
                       found->free_count);
    else
        (void)capacity_fit(&node->traits.has, &node->load, spec, most_gpus, &(grant){0}, why);
    for (size_t i = 0; i < (size_t)spec->ranks; i++) {
        const seat *place =
            i < found->free_count ? &found->free[i] : &found->full[i - found->free_count];
        placement_take(round->plan, place->node, &place->held);
    }
    hold_up(round, first, why);
}

/* The settings or the plugins may have changed since the job was taken, and nodes come and go. It
 * steps out of its line if those behind it have a node to run on. */
static void wait_for_node(round_state *round, head *first, const survey *found) {
    motley_error problem = MOTLEY_ERROR_INIT;
    const motley_status status = store_check_nodes(round->within, &first->job.spec, &problem);
    char reason[sizeof problem.message + sizeof NODE_DELAY];
    if (status == MOTLEY_OK && found->has_online_node)
        placement_explain(round->plan, &first->job, &problem);
    (void)snprintf(reason, sizeof reason, NODE_DELAY "%s", problem.message);
    if (status != MOTLEY_OK && roster_is_lone(round->within))
        pass_over(round, first, problem.message, 0);
    else if (found->has_online_node)
        pass_over(round, first, reason, transaction_now(round->within) + NODE_DELAY_US);
    else
        hold_up(round, first, "a node that is online");
}

static void decide(round_state *round, head *first) {
    const job_spec *spec = &first->job.spec;
    const int64_t cap = first->caps.max_gpus;
    if (cap != NO_CAP && spec->needs.min_gpus * spec->ranks > cap) {
        pass_over(round, first, "it can never run: it needs more GPUs than its owner's max_gpus",
                  0);
        return;
    }
    const int64_t most_gpus =
        cap == NO_CAP || !spec->needs.max_gpus
            ? MAX_GPUS
            : (cap - store_gpus_in_use(round->within, first->job.owner)) / spec->ranks;
    if (spec->needs.min_gpus > most_gpus) {
        hold_up(round, first, "its owner's other jobs, which hold all that max_gpus allows");
        return;
    }
    survey found;
    placement_survey(round->plan, &first->job, most_gpus, &found);
    if (found.free_count >= (size_t)spec->ranks)
        place_job(round, first, &found);
    else if (found.free_count + found.full_count >= (size_t)spec->ranks)
        wait_for_room(round, first, &found, most_gpus);
    else
        wait_for_node(round, first, &found);
}

static int by_line(const void *a, const void *b) {
    return strcmp(a, b);
}

void planner_lease(planning *plan) {
    round_state round = {.plan = plan, .within = plan->within, .is_disordered = true};
    find_heads(&round);
    plan->held_lines = calloc(round.head_count + 1, sizeof *plan->held_lines);
    round.order = calloc(round.head_count + 1, sizeof(head *));
    if (!plan->held_lines || !round.order)
        transaction_lacks_memory(plan->within);
    for (size_t i = 0; round.order && i < round.head_count; i++)
        round.order[round.order_count++] = &round.heads[i];
    size_t decisions = 0;
    for (head *first; !transaction_has_failed(plan->within) && (first = next_head(&round));) {
        /* To hold a line up writes nothing, and another round would only hold it up again. */
        if (++decisions - plan->held_count > DECISIONS_A_ROUND) {
            plan->due_us = transaction_now(plan->within);
            break;
        }
        decide(&round, first);
    }
    if (plan->held_lines)
        qsort(plan->held_lines, plan->held_count, sizeof *plan->held_lines, by_line);
    for (size_t i = 0; i < round.head_count; i++)
        stored_job_free(&round.heads[i].job);
    free(round.heads);
    free(round.order);
}
