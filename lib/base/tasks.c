/* Running numbered tasks on several threads, while other threads wait for them. */
#include "base/tasks.h"

static void *run_tasks(void *data)
{
    ck_tasks *tasks = data;

    for (size_t task = 0; (task = tasks->started++) < tasks->count;) {
        cukiln_status status = tasks->run(tasks->data, task);

        ck_mutex_lock(&tasks->lock);
        if (status != CUKILN_OK && (!tasks->failure.status || task < tasks->failed_task)) {
            ck_error_save(&tasks->failure, status);
            tasks->failed_task = task;
        }
        tasks->ended[tasks->ended_count++] = task;
        ck_mutex_unlock(&tasks->lock);
        ck_cond_broadcast(&tasks->task_ended);
    }
    return NULL;
}

/* A limit on processes may allow fewer threads than were asked for, which is only slower. */
cukiln_status ck_tasks_start(ck_tasks *tasks, size_t threads)
{
    cukiln_status status = CUKILN_OK;

    threads = threads < tasks->count ? threads : tasks->count;
    tasks->generation = ck_fork_generation();
    tasks->threads = ck_arena_alloc(&tasks->arena, threads, sizeof *tasks->threads);
    tasks->ended = ck_arena_alloc(&tasks->arena, tasks->count, sizeof *tasks->ended);
    if (!tasks->threads || !tasks->ended)
        return ck_no_memory();
    while (status == CUKILN_OK && tasks->thread_count < threads) {
        status = ck_thread_start(&tasks->threads[tasks->thread_count], run_tasks, tasks, 0);
        tasks->thread_count += status == CUKILN_OK;
    }
    return tasks->thread_count ? CUKILN_OK : status;
}

bool ck_tasks_wait(ck_tasks *tasks, size_t count, int milliseconds)
{
    int64_t deadline = ck_monotonic_ns() + milliseconds * CK_NS_PER_MS;

    ck_mutex_lock(&tasks->lock);
    while (tasks->ended_count < count) {
        int64_t left = (deadline - ck_monotonic_ns() + CK_NS_PER_MS - 1) / CK_NS_PER_MS;
        if (milliseconds >= 0 && left <= 0)
            break;
        ck_cond_wait(&tasks->task_ended, &tasks->lock, milliseconds < 0 ? -1 : (int)left);
    }
    bool reached = tasks->ended_count >= count;
    ck_mutex_unlock(&tasks->lock);
    return reached;
}

void ck_tasks_finish(ck_tasks *tasks)
{
    for (size_t i = 0; i < tasks->thread_count && tasks->generation == ck_fork_generation(); i++)
        ck_thread_join(tasks->threads[i]);
    ck_error_clear(&tasks->failure);
    ck_arena_free(&tasks->arena);
}

cukiln_status ck_tasks_run(ck_tasks *tasks, size_t threads)
{
    cukiln_status status = ck_tasks_start(tasks, threads);

    if (status == CUKILN_OK && ck_tasks_wait(tasks, tasks->count, -1))
        status = ck_error_raise(&tasks->failure);
    ck_tasks_finish(tasks);
    return status;
}
