/* A kernel's turns, as tasks. One task gives it turns until it has nothing to do or has had its
 * slice of time. */
#include "internal.h"

enum { BATCH = 128, SLICE_NS = 500000 };

static motley_status take_turns(void *context, motley_team *team, const motley_view *const *views,
                                motley_error *error);

/* It can fail only for want of memory, and a kernel that lost its turn would never end. */
static void schedule(kernel *own) {
    motley_runtime *runtime = own->set->runtime;
    const motley_task_desc desc =
        MOTLEY_INIT(motley_task_desc, .function = take_turns, .context = own);
    const motley_task_options options =
        MOTLEY_INIT(motley_task_options, .flags = MOTLEY_TASK_UNBOUNDED, .name = "kernel",
                    .priority = own->desc.priority);
    while (motley_task_submit(runtime, &desc, &options, NULL, NULL) != MOTLEY_OK)
        (void)nanosleep(&(struct timespec){.tv_nsec = SLICE_NS}, NULL);
}

void turns_signal(kernel *target, uint32_t signal) {
    if (!(atomic_fetch_or(&target->signals, SIGNAL_SCHEDULED | signal) & SIGNAL_SCHEDULED))
        schedule(target);
}

/* Work on devices */

static void let_go(kernel *own) {
    if (atomic_fetch_sub(&own->holds, 1) == 1)
        schedule(own);
}

static void end_work(void *context, const motley_error *error) {
    kernel *own = context;
    own->work_ns = steady_ns() - own->work_ns;
    own->work_status = error ? error->status : MOTLEY_OK;
    if (error)
        *own->work_error = *error;
    let_go(own);
}

motley_status motley_turn_submit(motley_turn *turn, motley_session *session,
                                 motley_tensor *const *inputs, uint32_t input_count,
                                 motley_tensor **outputs, uint32_t output_count,
                                 motley_error *error) {
    turn_state *state = (turn_state *)turn;
    kernel *own = state->own;
    if (state->has_submitted)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "a turn submits once");
    if (!turn->count && own->state == MOTLEY_KERNEL_TERMINATING)
        return MOTLEY_FAIL(error, MOTLEY_CANCELLED, "the kernel is terminating");
    if (!own->work_error && !(own->work_error = malloc(sizeof *own->work_error)))
        return OUT_OF_MEMORY(error);
    const motley_task_options options =
        MOTLEY_INIT(motley_task_options, .flags = MOTLEY_TASK_UNBOUNDED | MOTLEY_TASK_CALL_AT_END,
                    .name = "kernel's work", .callback = end_work, .callback_context = own,
                    .priority = own->desc.priority);
    own->holds = 2;
    own->work_ns = steady_ns();
    MOTLEY_TRY(motley_session_submit(session, inputs, input_count, outputs, output_count, &options,
                                     NULL, error));
    state->has_submitted = true;
    return MOTLEY_OK;
}

/* Turns */

typedef enum outcome { RESTED, WORKED, SUBMITTED } outcome;

static void make_room(kernel *own, uint32_t handled) {
    motley_kernels *set = own->set;
    const uint64_t bytes = queue_drop(&own->messages, handled);
    count_up(&own->handled, handled);
    if (bytes)
        set->long_bytes -= bytes;
    /* A sender that is woken for a few places would only sleep again; but no more may come of a
     * kernel that is stalled. */
    const uint64_t most = own->is_stalled ? own->messages.capacity - 1 : own->messages.capacity / 2;
    if ((bytes && set->waiting_for_bytes) ||
        (own->has_waiters && queue_length(&own->messages) <= most))
        post_wake_waiters(own);
}

static outcome give_turn(kernel *own, motley_team *team, bool is_woken) {
    motley_message messages[BATCH];
    const motley_message *list[BATCH];
    motley_error error, work_error;
    const bool is_due = is_woken || own->has_work_ended;
    const uint32_t count =
        is_due || !own->is_stalled ? queue_peek(&own->messages, messages, BATCH) : 0;
    if (!count && !is_due)
        return RESTED;
    for (uint32_t i = 0; i < count; i++)
        list[i] = &messages[i];
    /* A copy, since new work may end while the turn still reads it. */
    const bool has_failed = own->has_work_ended && own->work_status != MOTLEY_OK;
    if (has_failed)
        work_error = *own->work_error;
    turn_state state = {MOTLEY_INIT(motley_turn, .count = count, .messages = list, .handled = count,
                                    .has_work_ended = own->has_work_ended,
                                    .work_error = has_failed ? &work_error : NULL,
                                    .work_ns = own->has_work_ended ? own->work_ns : 0,
                                    .kernels = own->set, .self = own->address, .team = team),
                        own, false};
    error.struct_size = sizeof error;
    *error.message = '\0';
    const motley_status status = own->desc.receive(own->desc.context, &state.shown, &error);
    count_up(&own->turns, 1);
    own->has_work_ended = state.has_submitted;
    own->is_stalled = state.shown.handled < count;
    if (status == MOTLEY_OK)
        make_room(own, own->is_stalled ? state.shown.handled : count);
    else
        life_fail(own, status, &error);
    return state.has_submitted ? SUBMITTED : WORKED;
}

static motley_status take_turns(void *context, motley_team *team, const motley_view *const *views,
                                motley_error *error) {
    kernel *own = context;
    const uint64_t start = steady_ns();
    (void)views, (void)error;
    for (uint64_t before = start;;) {
        const bool is_woken = atomic_exchange(&own->signals, SIGNAL_SCHEDULED) & SIGNAL_WAKE;
        const uint32_t state = own->state;
        const bool ends = state == MOTLEY_KERNEL_TERMINATING;
        /* Once the gate is empty, all that was sent is in the queue. */
        const bool is_quiet = ends && !(own->gate & (GATE_CLOSED - 1));
        /* While it ends, wakes could keep it going for ever, so they only serve what is queued. */
        const outcome result = state == MOTLEY_KERNEL_ACTIVE || (ends && own->drains)
                                   ? give_turn(own, team, is_woken && (!ends || own->is_stalled))
                                   : RESTED;
        const uint64_t now = result == RESTED && !ends ? before : steady_ns();
        count_up(&own->busy_ns, now - before);
        before = now;
        uint32_t scheduled = SIGNAL_SCHEDULED;
        if (result == SUBMITTED)
            let_go(own);
        else if (result == RESTED && is_quiet)
            life_end(own);
        else if (now - start >= SLICE_NS)
            schedule(own);
        else if (result == WORKED || ends ||
                 !atomic_compare_exchange_strong(&own->signals, &scheduled, 0))
            continue;
        return MOTLEY_OK;
    }
}
