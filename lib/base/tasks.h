/* Running numbered tasks on several threads, while other threads wait for them. */
#ifndef CK_BASE_TASKS_H
#define CK_BASE_TASKS_H

#include "base/arena.h"
#include "base/os_thread.h"

/* The caller sets the first three fields and zeroes the rest. It must not move once started. */
typedef struct ck_tasks {
    size_t count;
    cukiln_status (*run)(void *data, size_t task);
    void *data;

    ck_arena arena;
    ck_thread *threads;
    size_t thread_count;
    unsigned generation;
    atomic_size_t started;

    ck_mutex lock;
    ck_cond task_ended;
    size_t *ended; /* the tasks in the order in which they ended; read it after ck_tasks_wait() */
    size_t ended_count;
    ck_error failure; /* of the failed task with the lowest number */
    size_t failed_task;
} ck_tasks;

/* Starts the tasks in order, on at most `threads` threads. If this fails, no task runs. */
cukiln_status ck_tasks_start(ck_tasks *tasks, size_t threads);

/* Waits until `count` tasks have ended. False if the time runs out; a negative time never does. */
bool ck_tasks_wait(ck_tasks *tasks, size_t count, int milliseconds);

/* Waits for all the tasks, unless this is a forked child, and frees what the struct holds. */
void ck_tasks_finish(ck_tasks *tasks);

/* Starts the tasks, waits for all, and finishes. The result is that of the first that failed. */
cukiln_status ck_tasks_run(ck_tasks *tasks, size_t threads);

#endif
