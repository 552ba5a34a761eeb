/* A node that dies takes its disk with it. So where the pool has others, a running job's
 * checkpoints become blobs now and then, from which its next attempt starts. */
#include "node.h"
#include "support/fnv.h"
#include "support/hash.h"

#include <stdlib.h>

typedef struct carrying {
    chore chore;
    attempt *copy;
    uint64_t state; /* of the folder, when it was last carried */
    bool is_new;
    char folder[];
} carrying;

static int add_entry(void *context, const tree_entry *entry) {
    const int64_t facts[] = {entry->info.st_size, (int64_t)entry->info.st_ino,
                             entry->info.st_mtim.tv_sec, entry->info.st_mtim.tv_nsec};
    if (S_ISREG(entry->info.st_mode))
        *(uint64_t *)context += hash_more(fnv_text(FNV_START, entry->path), facts, sizeof facts);
    return 0;
}

/* 0 if it is empty, or cannot be read. */
static uint64_t state_of(const char *folder) {
    uint64_t state = 0;
    return walk_tree(folder, add_entry, &state) == 0 ? state : 0;
}

/* Files that changed while they were read are left for the next time. */
static void copy_files(chore *self) {
    carrying *task = (carrying *)self;
    const node_keeper *keeper = task->copy->daemon->node->keeper;
    motley_error problem = MOTLEY_ERROR_INIT;
    const uint64_t state = state_of(task->folder);
    task->is_new = state && state != task->state &&
                   attempt_copy_checkpoints(task->copy, task->folder, &problem) == MOTLEY_OK &&
                   state_of(task->folder) == state &&
                   (!keeper->send || keeper->send(task->copy, &problem) == MOTLEY_OK);
    task->state = task->is_new ? state : task->state;
}

static void hand_over(chore *self) {
    carrying *task = (carrying *)self;
    const struct node *own = task->copy->daemon->node;
    attempt *tried = node_find(own, task->copy->stored.id, task->copy->stored.generation);
    if (tried) {
        tried->carried_state = task->state;
        tried->carried_us = wall_us();
    }
    if (tried && task->is_new)
        own->keeper->carry(task->copy);
    else
        node_dispose(task->copy);
    free(task);
}

void carrying_tick(struct node *self, attempt *tried, int64_t now_us) {
    if (!tried->terms.carries_checkpoints || self->is_stranger || !tried->has_checkpoints ||
        now_us - tried->carried_us < setting_int(self->daemon->settings, "pool.carry_every") / 1000)
        return;
    char folder[PATH_MAX];
    carrying *task =
        attempt_find_checkpoints(tried, folder) ? NULL : malloc(sizeof *task + strlen(folder) + 1);
    attempt *copy = task ? attempt_for_checkpoints(tried) : NULL;
    if (!copy) {
        free(task);
        return;
    }
    *task = (carrying){{.work = copy_files, .done = hand_over}, copy, tried->carried_state, false};
    memcpy(task->folder, folder, strlen(folder) + 1);
    tried->carried_us = INT64_MAX;
    chore_start(self->daemon, &task->chore);
}
