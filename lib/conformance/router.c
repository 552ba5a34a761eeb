/* Shows a router pools of every build, as two hosts would. Which node suits a request without a
 * session is its own affair. */
#include "checks.h"
#include "rig.h"

#include <stdio.h>

enum { MOST_REPLICAS = 12, POOLS = 200, NAME_SIZE = 32 };

typedef struct pool {
    uint32_t count;
    motley_replica replicas[MOST_REPLICAS];
    const motley_replica *listed[MOST_REPLICAS];
    char names[MOST_REPLICAS][NAME_SIZE], session[NAME_SIZE];
} pool;

static void draw_loads(pool *made, uint64_t *dice) {
    for (uint32_t i = 0; i < MOST_REPLICAS; i++)
        made->replicas[i].requests = random_below(dice, 2) * random_below(dice, 1000);
}

/* Lone nodes and whole groups, each of which is named after its first node. */
static void draw_pool(pool *made, uint64_t *dice) {
    made->count = 1 + random_below(dice, MOST_REPLICAS);
    for (uint32_t first = 0, size; first < made->count; first += size) {
        const uint32_t kind = random_below(dice, MOTLEY_REPLICA_PIPELINE + 1);
        const uint32_t room = made->count - first;
        size = kind == MOTLEY_REPLICA_ALONE ? 1 : 1 + random_below(dice, room < 3 ? room : 3);
        for (uint32_t i = first; i < first + size; i++) {
            (void)snprintf(made->names[i], NAME_SIZE, "node-%u", i);
            made->replicas[i] = (motley_replica)MOTLEY_INIT(
                motley_replica, .group_kind = kind, .node = made->names[i],
                .group = kind == MOTLEY_REPLICA_ALONE ? "" : made->names[first], .rank = i - first,
                .group_size = size, .cores = 1 + random_below(dice, 64));
            made->listed[i] = &made->replicas[i];
        }
    }
    draw_loads(made, dice);
}

/* NULL if it takes none. */
static const motley_replica *ask(const rig *host, const pool *shown, const char *session) {
    const motley_route asked =
        MOTLEY_INIT(motley_route, .replica_count = shown->count, .replicas = shown->listed,
                    .model = "model", .session = session);
    motley_error error = MOTLEY_ERROR_INIT;
    uint32_t index = MOTLEY_NONE;
    const motley_status status = explained(
        subject_loaded()->router.route(host->instance, &asked, &index, &error), &error, "route");
    REQUIRE_OR_STOP(RULE_ROUTES, status == MOTLEY_OK || status == MOTLEY_UNSUPPORTED,
                    "`route` gave status %d", status);
    if (status != MOTLEY_OK)
        return NULL;
    REQUIRE_OR_STOP(RULE_ROUTES, index < shown->count, "it gave index %u of %u replicas", index,
                    shown->count);
    return shown->listed[index];
}

static void require_home(const rig *host, const pool *shown, const motley_replica *home,
                         const char *when) {
    const motley_replica *chosen = ask(host, shown, shown->session);
    require(RULE_KEEPS_SESSIONS, chosen == home, "a session went from %s to %s %s", home->node,
            chosen ? chosen->node : "no node", when);
}

static void shuffle(pool *shown, uint64_t *dice) {
    for (uint32_t left = shown->count; left > 1; left--) {
        const uint32_t other = random_below(dice, left);
        const motley_replica *last = shown->listed[left - 1];
        shown->listed[left - 1] = shown->listed[other];
        shown->listed[other] = last;
    }
}

/* A group leaves as a whole. */
static void remove_replica(pool *shown, const motley_replica *gone) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < shown->count; i++)
        if (shown->listed[i] - shown->listed[i]->rank != gone - gone->rank)
            shown->listed[kept++] = shown->listed[i];
    shown->count = kept;
}

static void follow_session(const rig hosts[2], pool *shown, uint64_t *dice) {
    const motley_replica *home = ask(&hosts[0], shown, shown->session);
    if (!home)
        return;
    require_home(&hosts[0], shown, home, "when it was asked again");
    require_home(&hosts[1], shown, home, "through another host");
    draw_loads(shown, dice);
    require_home(&hosts[0], shown, home, "under other loads");
    shuffle(shown, dice);
    require_home(&hosts[0], shown, home, "when the replicas came in another order");
    const motley_replica *gone = shown->listed[0];
    if (gone - gone->rank == home - home->rank)
        return;
    remove_replica(shown, gone);
    require_home(&hosts[0], shown, home, "once another replica had left");
}

void check_router(void) {
    (void)subject_load();
    rig hosts[] = {rig_start(NULL, RULE_STARTS), rig_start(NULL, RULE_TWO_INSTANCES)};
    uint64_t dice = 1;
    for (uint32_t i = 0; i < POOLS; i++) {
        pool shown = {0};
        draw_pool(&shown, &dice);
        (void)snprintf(shown.session, sizeof shown.session, "session-%u", i);
        step("routing among %u replicas", shown.count);
        (void)ask(&hosts[0], &shown, "");
        if (!is_broken(RULE_KEEPS_SESSIONS))
            follow_session(hosts, &shown, &dice);
    }
    excuse(RULE_KEEPS_SESSIONS, "it took none of the kit's replicas, so NO session was followed");
    rig_end(&hosts[1]);
    rig_end(&hosts[0]);
}
