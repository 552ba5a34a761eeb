#include "task.h"

#include "dispatcher.h"
#include "team.h"
#include "tracked.h"

static task_link task_list_closed;

motley_task *task_create(motley_runtime *runtime, const task_kind *kind, uint32_t access_count,
                         size_t extra_bytes, const motley_task_options *options) {
    size_t bytes = sizeof(motley_task) + access_count * sizeof(task_access) + extra_bytes;
    motley_task *task = spares_take(&runtime->board->memory, bytes);
    if (!task)
        return NULL;
    /* The one blocker is the submitter, so that the task cannot start while it is linked. */
    *task = (motley_task){.ticket.struct_size = sizeof task->ticket,
                          .runtime = runtime,
                          .kind = kind,
                          .references = 1,
                          .blockers = 1,
                          .access_count = access_count,
                          .bytes = bytes};
    if (options)
        READ_SIZED(task->options, options);
    return task;
}

static motley_status check_options(const motley_task_options *options, motley_error *error) {
    if (options->priority < MOTLEY_PRIORITY_BACKGROUND ||
        options->priority > MOTLEY_PRIORITY_CRITICAL)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "priority %d is not a MOTLEY_PRIORITY_*",
                           options->priority);
    return options_check_flags(
        options->flags, MOTLEY_TASK_NO_WAIT | MOTLEY_TASK_UNBOUNDED | MOTLEY_TASK_CALL_AT_END,
        "motley_task_options", error);
}

motley_status task_admit(motley_task *task, motley_error *error) {
    motley_status status = check_options(&task->options, error);
    if (status == MOTLEY_OK)
        status = board_admit(task, error);
    if (status != MOTLEY_OK)
        motley_task_release(task);
    return status;
}

void *task_extra(motley_task *task) {
    return task->accesses + task->access_count;
}

void task_set_access(motley_task *task, uint32_t index, motley_tensor *tensor, uint32_t mode) {
    task->accesses[index] =
        (task_access){.tensor = motley_tensor_retain(tensor), .mode = mode, .task = task};
}

motley_task *task_retain(motley_task *task) {
    atomic_fetch_add_explicit(&task->references, 1, memory_order_relaxed);
    return task;
}

void motley_task_release(motley_task *task) {
    if (!task || atomic_fetch_sub(&task->references, 1) != 1)
        return;
    motley_task_release(task->cause);
    free(task->failure);
    spares_give(&task->runtime->board->memory, task, task->bytes);
}

void task_enqueue(motley_task *task) {
    if (task->runtime->is_simulated)
        clock_hold(task->runtime);
    pool_push(task->runtime->pool, &task->ticket, task->options.priority);
}

void task_resume(motley_task *task) {
    if (atomic_fetch_sub(&task->blockers, 1) != 1)
        return;
    bool is_new = !task->was_ready;
    task->was_ready = true;
    if (!is_new || !task->kind->ready || !task->kind->ready(task))
        task_enqueue(task);
}

void task_suspend(motley_task *task) {
    task->blockers = 2;
}

void task_start(motley_task *task, motley_task **out_task) {
    if (out_task)
        *out_task = task_retain(task);
    board_enter(task->runtime->board);
    history_record(task);
    task_resume(task);
}

/* The cause is always the first task to fail, so chains of causes stay one long. */
static void pass_failure(motley_task *ended, const task_link *link) {
    if (ended->status == MOTLEY_OK || !link->carries_data)
        return;
    motley_task *cause = ended->cause ? ended->cause : ended, *none = NULL;
    if (atomic_compare_exchange_strong(&link->waiter->cause, &none, cause))
        (void)task_retain(cause); /* in time, since the waiter is still blocked */
}

void task_follow(motley_task *earlier, task_link *link) {
    link->next = earlier->waiters;
    if (link->next != &task_list_closed) {
        link->waiter->blockers++;
        while (link->next != &task_list_closed)
            if (atomic_compare_exchange_weak(&earlier->waiters, &link->next, link))
                return;
        link->waiter->blockers--;
    }
    pass_failure(earlier, link);
}

motley_status task_result(const motley_task *task, motley_error *error) {
    if (task->status == MOTLEY_OK)
        return MOTLEY_OK;
    const motley_task *origin = task->cause ? task->cause : task;
    return MOTLEY_FAIL(error, task->status, "%s", error_text(origin->failure));
}

/* Gives up the reference that the task has held on itself since it was created. */
void task_end(motley_task *task, motley_status status, const motley_error *error) {
    task->status = status;
    if (status != MOTLEY_OK && !task->cause && (task->failure = malloc(sizeof *error)))
        motley_error_set(task->failure, status, "%s", error_text(error));
    if (task->kind->end)
        task->kind->end(task);
    for (uint32_t i = 0; i < task->access_count; i++)
        motley_tensor_release(task->accesses[i].tensor);

    task_link *link = atomic_exchange(&task->waiters, &task_list_closed);
    while (link) {
        task_link *next = link->next; /* the link may be freed once its waiter runs */
        pass_failure(task, link);
        task_resume(link->waiter);
        link = next;
    }
    board_announce(task->runtime->board, task);
    motley_task_release(task);
}

static motley_status advance(motley_task *task, motley_error *error) {
    if (!task->has_started && task->cause)
        return task->cause->status;
    if (!task->has_started)
        MOTLEY_TRY(
            check_may_go_on(task->runtime, &task->cancelled, task->options.deadline_ns, error));
    task->has_started = true;
    uint64_t start = task->is_internal ? 0 : span_start(task->runtime);
    motley_status status = task->kind->advance(task, error);
    span_end(task->runtime, start, "task", task->options.name ? task->options.name : "task", NULL);
    return status;
}

void task_execute(motley_ticket *ticket) {
    motley_task *task = (motley_task *)ticket;
    motley_runtime *runtime = task->runtime;
    motley_error error;
    motley_status status = advance(task, error_clear(&error));
    pool_done(task->runtime->pool, ticket);
    if (status == MOTLEY_PENDING)
        task_resume(task);
    else
        task_end(task, status, &error);
    if (runtime->is_simulated)
        clock_release(runtime);
}

void motley_task_cancel(motley_task *task) {
    task->cancelled = true;
    if (task->has_ended || !pool_remove(task->runtime->pool, &task->ticket, task->options.priority))
        return;
    motley_runtime *runtime = task->runtime;
    motley_error error;
    if (task->has_started) /* it has work on a device to see out */
        task_enqueue(task);
    else
        task_end(task, advance(task, error_clear(&error)), &error);
    if (runtime->is_simulated)
        clock_release(runtime);
}

/* Tasks that are a function of the user's */

static motley_status call_function(motley_task *task, motley_error *error) {
    pool *workers = task->runtime->pool;
    team crew = {.shown.threads = pool_team_limit(workers, task->options.priority),
                 .workers = workers,
                 .cancelled = &task->cancelled,
                 .deadline_ns = task->options.deadline_ns,
                 .priority = task->options.priority};
    team_begin(&crew);
    motley_status status = task->function(task->context, &crew.shown, task_extra(task), error);
    team_end(&crew);
    if (status == MOTLEY_PENDING)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "a task's function returned MOTLEY_PENDING");
    if (status < MOTLEY_OK)
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "a task's function returned %d: %s", status,
                           error_text(error));
    return status;
}

motley_status motley_task_submit(motley_runtime *runtime, const motley_task_desc *desc,
                                 const motley_task_options *options, motley_task **out_task,
                                 motley_error *error) {
    static const task_kind function_kind = {.advance = call_function, .ready = tracked_bring_home};
    REQUIRE(runtime && runtime->pool && desc && MOTLEY_HAS(desc, context) && desc->function, error);
    MOTLEY_TRY(OPTIONS_CHECK_SIZE(motley_task_desc, desc, error));
    MOTLEY_TRY(OPTIONS_CHECK_SIZE(motley_task_options, options, error));
    uint32_t count = desc->tensor_count;
    REQUIRE(!count || (desc->tensors && desc->modes), error);
    for (uint32_t i = 0; i < count; i++) {
        REQUIRE(desc->tensors[i] && desc->tensors[i]->runtime == runtime, error);
        REQUIRE(desc->modes[i] >= MOTLEY_READ && desc->modes[i] <= MOTLEY_READ_WRITE, error);
    }
    motley_task *task =
        task_create(runtime, &function_kind, count, count * sizeof(motley_view *), options);
    if (!task)
        return OUT_OF_MEMORY(error);
    MOTLEY_TRY(task_admit(task, error));
    task->function = desc->function;
    task->context = desc->context;
    const motley_view **views = task_extra(task);
    for (uint32_t i = 0; i < count; i++) {
        task_set_access(task, i, desc->tensors[i], desc->modes[i]);
        views[i] = &desc->tensors[i]->view;
    }
    task_start(task, out_task);
    return MOTLEY_OK;
}
