/* A free list compares only its head, which can be taken and put back with another behind it. It
 * needs one pop to pause, two others to pop, the first of those to push before the second does, and
 * the second's node to be popped again while still in use. */
#include "bug.h"

enum { NODES = 6, NONE = -1 };

struct free_list {
    gort_mutex lock; /* stands for the atomicity of each single step */
    int head, version, next[NODES];
    bool in_use[NODES];
};

static int pop(struct free_list *list) {
    for (;;) {
        gort_mutex_lock(&list->lock);
        int head = list->head, next = list->next[head], version = list->version;
        gort_mutex_unlock(&list->lock);

        gort_mutex_lock(&list->lock);
        GORT_DEFER_UNLOCK(&list->lock);
        if (list->head == head && (!fixed || list->version == version)) {
            EXPECT(!list->in_use[head]);
            list->in_use[head] = true;
            list->head = next;
            list->version++;
            return head;
        }
    }
}

static void keep(void *list) {
    pop(list);
}

static void borrow(void *arg) {
    struct free_list *list = arg;
    int node = pop(list);
    gort_mutex_lock(&list->lock);
    list->in_use[node] = false;
    list->next[node] = list->head;
    list->head = node;
    list->version++;
    gort_mutex_unlock(&list->lock);
}

BUG(recycled_node, GORT_SIM_PANIC, 0) {
    struct free_list list = {.next = {1, 2, 3, 4, 5, NONE}};
    TOGETHER(&list, keep, keep, borrow, keep, keep);
}
