#include "lanes.h"

enum { NORMAL_LANE = MOTLEY_PRIORITY_NORMAL - MOTLEY_PRIORITY_BACKGROUND };

/* The slots of a ticket in one of our own lanes: its neighbours, and whether it is queued. */
enum { OLDER, NEWER, HOME };

static void append(lane *home, motley_ticket *ticket) {
    spin_acquire(&home->lock);
    motley_ticket *last = home->ends[NEWER];
    ticket->slot[OLDER] = last;
    ticket->slot[NEWER] = NULL;
    ticket->slot[HOME] = home;
    if (last)
        last->slot[NEWER] = ticket;
    else
        home->ends[OLDER] = ticket;
    home->ends[NEWER] = ticket;
    spin_release(&home->lock);
}

/* Takes `wanted` if it is queued, or for NULL the oldest. */
static motley_ticket *take(lane *home, motley_ticket *wanted) {
    spin_acquire(&home->lock);
    motley_ticket *ticket = wanted ? wanted : home->ends[OLDER];
    if (ticket && !ticket->slot[HOME])
        ticket = NULL;
    for (int end = OLDER; ticket && end <= NEWER; end++) {
        motley_ticket *neighbour = ticket->slot[end];
        if (neighbour)
            neighbour->slot[!end] = ticket->slot[!end];
        else
            home->ends[end] = ticket->slot[!end];
        ticket->slot[HOME] = NULL;
    }
    spin_release(&home->lock);
    return ticket;
}

void lanes_push(lanes *ready, motley_ticket *ticket, int32_t priority, uint32_t worker) {
    lane *home = &ready->by_priority[priority - MOTLEY_PRIORITY_BACKGROUND];
    if (priority == MOTLEY_PRIORITY_NORMAL)
        policies_push(ready->policies, ticket, worker);
    else
        append(home, ticket);
    home->waiting++;
}

void lanes_push_claimed(lanes *ready, motley_ticket *ticket, lane_reader *reader) {
    policies_push(ready->policies, ticket, reader->worker);
    reader->has_claim = true;
}

void lanes_drop_claim(lanes *ready, lane_reader *reader) {
    if (reader->has_claim)
        ready->by_priority[NORMAL_LANE].waiting++;
    reader->has_claim = false;
}

bool lanes_remove(lanes *ready, motley_ticket *ticket, int32_t priority) {
    lane *home = &ready->by_priority[priority - MOTLEY_PRIORITY_BACKGROUND];
    bool removed = priority == MOTLEY_PRIORITY_NORMAL ? policies_remove(ready->policies, ticket)
                                                      : take(home, ticket) != NULL;
    home->waiting -= removed;
    return removed;
}

/* The highest lane with tasks, unless a lower one has waited long enough; -1 if all are empty. */
static int next_lane(const lanes *ready, lane_reader *reader, int lowest) {
    int chosen = -1;
    for (int index = PRIORITY_COUNT - 1; index >= lowest; index--) {
        bool has_tasks =
            (index == NORMAL_LANE && reader->has_claim) || ready->by_priority[index].waiting > 0;
        if (!has_tasks)
            reader->passed_over[index] = 0;
        else if (chosen < 0 || reader->passed_over[index]++ >= PASSES_BEFORE_TURN)
            chosen = index;
    }
    return chosen;
}

motley_ticket *lanes_pop(lanes *ready, lane_reader *reader, int32_t lowest) {
    int index = next_lane(ready, reader, lowest - MOTLEY_PRIORITY_BACKGROUND);
    if (index < 0)
        return NULL;
    lane *home = &ready->by_priority[index];
    reader->passed_over[index] = 0;
    motley_ticket *ticket = index == NORMAL_LANE
                                ? policies_pop(ready->policies, reader->worker, ++reader->turn)
                                : take(home, NULL);
    if (ticket && index == NORMAL_LANE && reader->has_claim)
        reader->has_claim = false;
    else if (ticket)
        home->waiting--;
    lanes_drop_claim(ready, reader);
    return ticket;
}
