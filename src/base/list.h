/* list.h: a doubly linked, intrusive FIFO. It is empty when zeroed. */
#ifndef GORT_BASE_LIST_H
#define GORT_BASE_LIST_H

#include <stddef.h>

/* The first link's `previous` is never read, so that taking from the front touches one link. */
struct link {
    struct link *next, *previous;
};

struct list {
    struct link *first, *last;
};

static inline void gort__list_append(struct list *list, struct link *link) {
    link->next = NULL;
    link->previous = list->last;
    *(list->last ? &list->last->next : &list->first) = link;
    list->last = link;
}

static inline void gort__list_prepend(struct list *list, struct link *link) {
    link->next = list->first;
    *(list->first ? &list->first->previous : &list->last) = link;
    list->first = link;
}

/* Moves all of `from` to the end of `list`. */
static inline void gort__list_splice(struct list *list, struct list *from) {
    if (from->first) {
        if (list->last) {
            from->first->previous = list->last;
        }
        *(list->last ? &list->last->next : &list->first) = from->first;
        list->last = from->last;
        *from = (struct list){0};
    }
}

/* Returns NULL if the list is empty. */
static inline struct link *gort__list_take_first(struct list *list) {
    struct link *link = list->first;
    if (link) {
        list->first = link->next;
        if (!link->next) {
            list->last = NULL;
        }
    }
    return link;
}

static inline void gort__list_remove(struct list *list, struct link *link) {
    if (link == list->first) {
        gort__list_take_first(list);
    } else {
        link->previous->next = link->next;
        *(link->next ? &link->next->previous : &list->last) = link->previous;
    }
}

#endif
