/* pgpool: 1,000 goroutines share 16 connections to PostgreSQL. The pool is a channel.
 *
 *     pgpool blocking 'host=127.0.0.1 dbname=postgres'
 *     pgpool async    'host=127.0.0.1 dbname=postgres'
 *
 * "blocking" calls plain PQexec. gort notices each blocked thread and gives its P to another, so
 * this costs a thread for every query in flight. "async" parks on libpq's socket instead, which
 * costs no thread. Both obey deadlines and cancellation. */
#include <gort.h>
#include <inttypes.h>
#include <libpq-fe.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GOROUTINES = 1000, CONNECTIONS = 16 };
#define QUERY_TIMEOUT (30 * GORT_SECOND)

/* Stores the result of a query and returns 0, or returns an error. -EIO means "ask libpq". */
typedef int (*query_fn)(PGconn *conn, const char *sql, PGresult **result);

struct exec {
    PGconn *conn;
    const char *sql;
    PGresult **result;
};

static void exec(void *arg) {
    const struct exec *call = arg;
    *call->result = PQexec(call->conn, call->sql);
}

static int query_blocking(PGconn *conn, const char *sql, PGresult **result) {
    return gort_call_cancellable(exec, &(struct exec){conn, sql, result});
}

/* libpq may need to read before it can write, so both waits take in whatever has come. */
static int wait_for_server(PGconn *conn, int events) {
    int ready = gort_os_fd_wait(PQsocket(conn), events, GORT_FOREVER);
    if (ready < 0)
        return ready;
    return PQconsumeInput(conn) ? 0 : -EIO;
}

static int query_async(PGconn *conn, const char *sql, PGresult **result) {
    int error = PQsetnonblocking(conn, 1) == 0 && PQsendQuery(conn, sql) ? 0 : -EIO;
    for (int unsent = 0; !error && (unsent = PQflush(conn)) != 0;)
        error = unsent < 0 ? -EIO : wait_for_server(conn, GORT_READABLE | GORT_WRITABLE);
    while (!error) {
        if (PQisBusy(conn)) {
            error = wait_for_server(conn, GORT_READABLE);
            continue;
        }
        PGresult *next = PQgetResult(conn);
        if (!next)
            break;
        PQclear(*result);
        *result = next;
    }
    return error;
}

struct work {
    gort_chan *pool; /* of PGconn *, the idle ones */
    query_fn query;
    _Atomic int64_t total;
};

struct task {
    struct work *work;
    int number;
};

/* Has the server square one number, slowly. A failure cancels all the other tasks. */
static int square(void *arg) {
    const struct task *task = arg;
    struct work *work = task->work;
    PGconn *conn = NULL;
    int error = gort_chan_recv(work->pool, (void *)&conn);
    if (error)
        return error;

    char sql[64];
    snprintf(sql, sizeof sql, "SELECT %d * %d, pg_sleep(0.002)", task->number, task->number);
    PGresult *result = NULL;
    GORT_WITH_DEADLINE(gort_after(QUERY_TIMEOUT));
    error = work->query(conn, sql, &result);
    if (error == -ECANCELED)
        error = gort_ctx_error(gort_ctx_current());
    if (!error && PQresultStatus(result) != PGRES_TUPLES_OK)
        error = -EIO;
    if (!error)
        work->total += strtoll(PQgetvalue(result, 0, 0), NULL, 10);
    else if (error == -EIO)
        fprintf(stderr, "pgpool: %s", PQerrorMessage(conn));
    PQclear(result);

    /* After a failure the connection may be in mid-query. Otherwise it goes back, even if another
     * task has just cancelled this one. The pool has room for every connection. */
    GORT_SHIELD(GORT_FOREVER);
    if (error || gort_chan_send(work->pool, (void *)&conn) < 0)
        PQfinish(conn);
    return error;
}

static int run_tasks(struct work *work) {
    gort_group *group = gort_group_new(NULL, 0);
    if (!group)
        return -ENOMEM;
    const gort_attr attr = {.arg_size = sizeof(struct task)};
    int error = 0;
    for (struct task task = {work, 1}; !error && task.number <= GOROUTINES; task.number++)
        error = gort_group_go_with(group, &attr, square, &task, GORT_FOREVER);
    int first_failure = gort_group_join(group);
    return first_failure ? first_failure : error;
}

static int fill_pool(gort_chan *pool, const char *conninfo) {
    for (int i = 0; i < CONNECTIONS; i++) {
        PGconn *conn = PQconnectdb(conninfo);
        if (PQstatus(conn) != CONNECTION_OK || gort_chan_send(pool, (void *)&conn) < 0) {
            fprintf(stderr, "pgpool: %s", PQerrorMessage(conn));
            PQfinish(conn);
            return -EIO;
        }
    }
    return 0;
}

static void disconnect(void *element) {
    PQfinish(*(PGconn **)element);
}

static int run(int argc, char **argv) {
    bool async = argc == 3 && strcmp(argv[1], "async") == 0;
    if (argc != 3 || (!async && strcmp(argv[1], "blocking") != 0)) {
        fputs("usage: pgpool blocking|async CONNINFO\n", stderr);
        return 2;
    }
    struct work work = {.pool = gort_chan_new_with(sizeof(PGconn *), CONNECTIONS, disconnect),
                        .query = async ? query_async : query_blocking};
    GORT_DEFER_RELEASE(work.pool);
    int error = work.pool ? fill_pool(work.pool, argv[2]) : -ENOMEM;
    gort_time start = gort_now();
    if (!error)
        error = run_tasks(&work);
    if (error) {
        if (error != -EIO)
            fprintf(stderr, "pgpool: %s\n", strerror(-error));
        return 1;
    }

    gort_stats stats;
    gort_read_stats(&stats, sizeof stats);
    printf("sum of %d squares: %" PRId64 "\n", GOROUTINES, (int64_t)work.total);
    printf("%" PRId64 " ms on %" PRIu64 " threads\n", gort_since(start) / GORT_MILLISECOND,
           stats.threads);
    return 0;
}

int main(int argc, char **argv) {
    gort_main(run, argc, argv);
}
