/* Takes a run through its frames, stages and steps. */
#include "rivals.h"
#include "session.h"

static motley_status run_region(frame *running, bound_step *next, motley_error *error) {
    motley_choice forecast = step_forecast(next, 0);
    uint64_t end_ns;
    running->step++;
    MOTLEY_TRY(step_compute(next, 0, &forecast, &running->session->crew.shown, &end_ns, error));
    if (running->bound->pace_cell &&
        running->step == running->plan->stages[running->stage].region_count)
        rivals_record(running->bound, running);
    return MOTLEY_OK;
}

/* Called twice: to launch the stage's regions, and again when the run's task is resumed. */
static motley_status run_jobs(frame *running, motley_error *error) {
    struct job_graph *jobs = running->bound->jobs;
    motley_status status =
        running->has_launched ? jobs_result(jobs, error) : jobs_launch(jobs, error);
    running->has_launched = status == MOTLEY_PENDING;
    if (status == MOTLEY_OK)
        running->step = running->plan->stages[running->stage].region_count;
    return status;
}

static motley_status take_step(frame *running, motley_error *error) {
    bound_step *next = &running->bound->steps[running->step];
    if (!running->has_launched)
        MOTLEY_TRY(motley_checkpoint(&running->session->crew.shown, error));
    if (next->step->control)
        return flow_turn(running, next->step, error);
    return running->bound->jobs ? run_jobs(running, error) : run_region(running, next, error);
}

static motley_status advance_frame(frame *running, motley_error *error) {
    if (running->stage == running->plan->graph->stage_count) {
        running->session->active = running->parent;
        return frame_write_outputs(running, error);
    }
    if (!running->bound)
        return frame_enter_stage(running, error);
    if (running->step < running->bound->step_count)
        return take_step(running, error);
    return frame_leave_stage(running, error);
}

static void unwind(motley_session *session) {
    for (frame *running; (running = session->active); session->active = running->parent)
        if (running->bound && running->step < running->bound->step_count)
            flow_reset(running, running->bound->steps[running->step].step);
}

motley_status run_advance(motley_session *session, motley_error *error) {
    motley_status status = MOTLEY_OK;
    motley_error problem;
    team_begin(&session->crew);
    while (session->active && status == MOTLEY_OK)
        status = advance_frame(session->active, error_clear(&problem));
    team_end(&session->crew);
    if (status == MOTLEY_OK || status == MOTLEY_PENDING)
        return status;
    unwind(session);
    return error_from(error, status, session->plan->graph->info.name, &problem);
}
