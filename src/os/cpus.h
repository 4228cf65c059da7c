/* cpus.h: how many CPUs this process can keep busy. Nothing here allocates or uses stdio.
 *
 * `root` is put in front of every path that is read: "" for the real /proc and /sys, or a directory
 * that imitates them. One caller at a time. */
#ifndef GORT_OS_CPUS_H
#define GORT_OS_CPUS_H

/* The CPUs in the first thread's affinity mask, lowered to the cgroup quota. At least 1. */
int gort__os_cpu_count(const char *root);
/* Later on: the same for the calling thread's mask, or 0 if that cannot be read. */
int gort__os_cpu_recount(const char *root);

/* Lowers `cpus` to the tightest quota of the process's cgroup and its parents, rounded up. A quota
 * never takes it below 2. Whatever cannot be read or understood sets no limit. */
int gort__os_cpus_within_quota(const char *root, int cpus);
/* Later on: the same, but quicker. If the files are out of reach, the last quota stands. */
int gort__os_cpus_still_within_quota(const char *root, int cpus);

#endif
