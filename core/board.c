/* How an embedder learns that tasks have ended: by blocking, or from its own event loop. */
#include "bulk.h"
#include "pool.h"
#include "task.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* A submitter that gets far ahead of the workers pushes its tasks out of the cache before they
 * run. So every so many tasks it lets them catch up, if they can within a moment. */
enum { PACE_PERIOD = 256, LONGEST_LEAD = 1024, CATCH_UP_NS = 200000 };

motley_status board_create(task_board **out_board, motley_error *error) {
    task_board *board = *out_board = bulk_allocate(sizeof *board);
    if (!board)
        return OUT_OF_MEMORY(error);
    *board = (task_board){.lock = PTHREAD_MUTEX_INITIALIZER,
                          .ended = PTHREAD_COND_INITIALIZER,
                          .callback_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (board->callback_fd < 0)
        return MOTLEY_FAIL(error, MOTLEY_LIMIT, "eventfd: %s", strerror(errno));
    return MOTLEY_OK;
}

void board_destroy(task_board *board) {
    if (!board)
        return;
    if (board->callback_fd >= 0)
        (void)close(board->callback_fd);
    spares_clear(&board->memory);
    bulk_free(board);
}

/* The counts are read in this order so that the result is 0 only if there was a moment with none.
 */
static uint64_t unfinished(const task_board *board) {
    uint64_t ended = board->ended_count;
    return board->started_count - ended;
}

static bool take_room(task_board *board, uint32_t bound) {
    for (unsigned admitted = board->admitted; admitted < bound;)
        if (atomic_compare_exchange_weak(&board->admitted, &admitted, admitted + 1))
            return true;
    return false;
}

static void wait_for_room(task_board *board, uint32_t bound) {
    board->waiting_for_room++;
    (void)pthread_mutex_lock(&board->lock);
    while (!take_room(board, bound))
        (void)pthread_cond_wait(&board->ended, &board->lock);
    (void)pthread_mutex_unlock(&board->lock);
    board->waiting_for_room--;
}

static void keep_pace(const motley_runtime *runtime) {
    const task_board *board = runtime->board;
    if (board->started_count % PACE_PERIOD || unfinished(board) < LONGEST_LEAD ||
        pool_worker(runtime->pool) != MOTLEY_NONE)
        return;
    for (uint64_t start = steady_ns();
         unfinished(board) > LONGEST_LEAD / 2 && steady_ns() - start < CATCH_UP_NS;)
        (void)sched_yield();
}

motley_status board_admit(motley_task *task, motley_error *error) {
    task_board *board = task->runtime->board;
    uint32_t bound = task->runtime->max_pending;
    if (task->options.flags & MOTLEY_TASK_UNBOUNDED)
        return MOTLEY_OK;
    if (!(task->options.flags & MOTLEY_TASK_NO_WAIT) &&
        task->options.priority <= MOTLEY_PRIORITY_NORMAL)
        keep_pace(task->runtime);
    task->is_admitted = bound != 0;
    if (!bound || take_room(board, bound))
        return MOTLEY_OK;
    if (task->options.flags & MOTLEY_TASK_NO_WAIT)
        return MOTLEY_FAIL(error, MOTLEY_BUSY,
                           "max_pending is %u, and that many tasks are unfinished", bound);
    if (pool_worker(task->runtime->pool) == MOTLEY_NONE)
        wait_for_room(board, bound);
    else
        board->admitted++; /* the room that it waited for might be its own task's */
    return MOTLEY_OK;
}

void board_enter(task_board *board) {
    board->started_count++;
}

static void queue_callback(task_board *board, motley_task *task) {
    (void)pthread_mutex_lock(&board->lock);
    if (board->last_callback) {
        board->last_callback->next_callback = task;
    } else {
        board->first_callback = task;
        (void)eventfd_write(board->callback_fd, 1);
    }
    board->last_callback = task_retain(task);
    task->has_ended = true; /* with the callback, so that neither is seen without the other */
    (void)pthread_mutex_unlock(&board->lock);
}

static void call_back(const motley_task *task) {
    motley_error error;
    bool failed = task_result(task, error_clear(&error)) != MOTLEY_OK;
    task->options.callback(task->options.callback_context, failed ? &error : NULL);
}

void board_announce(task_board *board, motley_task *task) {
    /* First, so that whoever learns of the end finds the room. */
    bool frees_a_submitter = task->is_admitted && --board->admitted < task->runtime->max_pending &&
                             board->waiting_for_room;
    bool calls_now = task->options.flags & MOTLEY_TASK_CALL_AT_END;
    if (task->options.callback && calls_now)
        call_back(task);
    if (task->options.callback && !calls_now)
        queue_callback(board, task);
    else
        task->has_ended = true;
    board->ended_count++;
    if (frees_a_submitter || task->is_awaited || (board->waiting_for_all && !unfinished(board))) {
        (void)pthread_mutex_lock(&board->lock);
        (void)pthread_cond_broadcast(&board->ended);
        (void)pthread_mutex_unlock(&board->lock);
    }
}

static motley_status check_may_block(const motley_runtime *runtime, motley_error *error) {
    if (pool_worker(runtime->pool) == MOTLEY_NONE)
        return MOTLEY_OK;
    return MOTLEY_FAIL(error, MOTLEY_USAGE,
                       "a task may not wait for a task; submit the rest of its work as another");
}

motley_status motley_task_wait_for(motley_task *task, uint64_t timeout_ns, motley_error *error) {
    REQUIRE(task, error);
    task_board *board = task->runtime->board;
    if (timeout_ns)
        MOTLEY_TRY(check_may_block(task->runtime, error));
    uint64_t end_ns;
    if (__builtin_add_overflow(steady_ns(), timeout_ns, &end_ns))
        end_ns = UINT64_MAX;
    struct timespec end = timespec_of(end_ns);
    task->is_awaited = true;
    (void)pthread_mutex_lock(&board->lock);
    for (bool has_time = timeout_ns != 0; has_time && !task->has_ended;)
        has_time = pthread_cond_clockwait(&board->ended, &board->lock, CLOCK_MONOTONIC, &end) == 0;
    (void)pthread_mutex_unlock(&board->lock);
    if (!task->has_ended)
        return MOTLEY_FAIL(error, MOTLEY_PENDING, "the task has not ended yet");
    return task_result(task, error);
}

motley_status motley_task_wait(motley_task *task, motley_error *error) {
    REQUIRE(task, error);
    return motley_task_wait_for(task, UINT64_MAX, error);
}

motley_status motley_runtime_wait(motley_runtime *runtime, motley_error *error) {
    REQUIRE(runtime, error);
    task_board *board = runtime->board;
    MOTLEY_TRY(check_may_block(runtime, error));
    board->waiting_for_all++;
    (void)pthread_mutex_lock(&board->lock);
    while (unfinished(board))
        (void)pthread_cond_wait(&board->ended, &board->lock);
    (void)pthread_mutex_unlock(&board->lock);
    board->waiting_for_all--;
    return MOTLEY_OK;
}

int32_t motley_runtime_fd(const motley_runtime *runtime) {
    return runtime->board->callback_fd;
}

uint32_t motley_runtime_dispatch(motley_runtime *runtime) {
    task_board *board = runtime->board;
    eventfd_t signals;
    (void)pthread_mutex_lock(&board->lock);
    motley_task *task = board->first_callback;
    board->first_callback = board->last_callback = NULL;
    (void)eventfd_read(board->callback_fd, &signals);
    (void)pthread_mutex_unlock(&board->lock);

    uint32_t count = 0;
    for (motley_task *next; task; task = next, count++) {
        next = task->next_callback;
        call_back(task);
        motley_task_release(task);
    }
    return count;
}
