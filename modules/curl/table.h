/* table.h: enlarging the kernel's table of descriptors ahead of a burst of transfers.
 *
 * Each time that the kernel doubles the table of a process with threads, whoever wants a new
 * descriptor sleeps for 10 ms or so. In a burst that happens again and again, and each sleeper
 * would take a thread. So one caller enlarges it in a big step, while the others park. */
#ifndef GORT_CURL_TABLE_H
#define GORT_CURL_TABLE_H

/* [parks] Says that about `count` descriptors are to be open. It is only a hint. */
void gort__table_reserve(long count);

#endif
