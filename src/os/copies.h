/* copies.h: finding the other copies of gort in the process, as when two plug-ins each have one.
 *
 * They share no symbol. So each has an ELF note that says where its list of handlers is, which
 * survives stripping, static linking and RTLD_LOCAL. */
#ifndef GORT_OS_COPIES_H
#define GORT_OS_COPIES_H

typedef _Atomic(struct os_handler *) os_handler_list;

/* This copy's. */
extern __attribute__((visibility("hidden"))) os_handler_list gort__os_handlers;

/* Visits the list of each copy, this one included. It takes the loader's lock. */
void gort__os_each_copy(void (*visit)(os_handler_list *list, void *arg), void *arg);

#endif
