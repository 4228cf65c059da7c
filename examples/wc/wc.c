/* wc [--total] [PATH...]: counts the lines, words and bytes of every file under each path.
 *
 * A goroutine walks the directories, and a pipeline counts many files at once and prints them in
 * order. Both use plain readdir and read. When one blocks on the disk, gort runs the others.
 * A word is a run of bytes other than ASCII white space. Inside a directory, symbolic links and
 * special files are passed over. */
#include <gort.h>

#include <ctype.h>
#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct tally {
    uint64_t lines, words, bytes;
    char *path;
    bool is_read;
};

static gort_chan *paths; /* of char *, which the receiver comes to own */
static bool total_only;
static atomic_bool failed;

static void complain(const char *path) {
    warn("%s", path);
    failed = true;
}

/* ---- Finding the files ---- */

static void send_path(const char *path) {
    char *copy = strdup(path);
    if (copy)
        GORT_SEND(paths, &copy);
    else
        complain(path);
}

static void walk_directory(const char *path) {
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, NULL);
    if (count < 0) {
        complain(path);
        return;
    }
    const char *slash = path[strlen(path) - 1] == '/' ? "" : "/";
    for (int i = 0; i < count; i++) {
        GORT_DEFER(free, entries[i]);
        const char *name = entries[i]->d_name;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
            continue;
        char *child;
        if (asprintf(&child, "%s%s%s", path, slash, name) < 0)
            err(1, "%s", path);
        GORT_DEFER(free, child);
        struct stat status;
        if (lstat(child, &status) != 0)
            complain(child);
        else if (S_ISDIR(status.st_mode))
            walk_directory(child);
        else if (S_ISREG(status.st_mode))
            send_path(child);
    }
    free(entries);
}

static void walk(void *roots) {
    for (char **root = roots; *root; root++) {
        struct stat status;
        if (stat(*root, &status) == 0 && S_ISDIR(status.st_mode))
            walk_directory(*root);
        else
            send_path(*root);
    }
    gort_chan_close(paths); /* the pipeline's first stage then gives -EPIPE */
}

/* ---- The pipeline ---- */

static int next_file(void *item, void *unused) {
    (void)unused;
    struct tally *tally = item;
    *tally = (struct tally){0};
    return GORT_RECV(paths, &tally->path);
}

static bool count_file(int fd, struct tally *tally) {
    unsigned char buffer[64 * 1024];
    bool in_word = false;
    ssize_t size;
    while ((size = read(fd, buffer, sizeof buffer)) > 0) {
        struct tally more = *tally;
        for (ssize_t i = 0; i < size; i++) {
            bool letter = !isspace(buffer[i]);
            more.lines += buffer[i] == '\n';
            more.words += letter & !in_word;
            in_word = letter;
        }
        more.bytes += (uint64_t)size;
        *tally = more;
    }
    return size == 0;
}

static int count(void *item, void *unused) {
    (void)unused;
    struct tally *tally = item;
    int fd = open(tally->path, O_RDONLY);
    tally->is_read = fd >= 0 && count_file(fd, tally);
    if (!tally->is_read)
        complain(tally->path);
    if (fd >= 0)
        close(fd);
    return 0;
}

static void print(const struct tally *tally, const char *name) {
    printf("%9" PRIu64 " %9" PRIu64 " %10" PRIu64 " ", tally->lines, tally->words, tally->bytes);
    for (; *name; name++)
        putchar(iscntrl((unsigned char)*name) ? '?' : *name);
    putchar('\n');
}

static int add_up(void *item, void *sum) {
    struct tally *tally = item;
    struct tally *total = sum;
    if (tally->is_read && !total_only)
        print(tally, tally->path);
    total->lines += tally->lines;
    total->words += tally->words;
    total->bytes += tally->bytes;
    free(tally->path);
    return 0;
}

int main(int argc, char **argv) {
    static char *here[] = {".", NULL};
    total_only = argc > 1 && strcmp(argv[1], "--total") == 0;
    char **roots = argv + (total_only ? 2 : 1);
    if (*roots && **roots == '-')
        errx(2, "usage: wc [--total] [PATH...]");

    paths = gort_chan_new(sizeof(char *), 64);
    struct tally total = {0};
    if (!paths || gort_go(walk, *roots ? roots : here) ||
        gort_pipeline(sizeof total, 256, next_file, count, add_up, NULL, &total))
        errx(1, "out of memory");
    print(&total, "total");
    if (fflush(stdout) != 0 || ferror(stdout))
        complain("standard output");
    return failed;
}
