/* SQLite holds a connection's recursive mutex while it calls back with each row. */
#include "keeps.h"

#include <sqlite3.h>

static int send_row(void *rows, int count, char **values, char **names) {
    (void)count, (void)values, (void)names;
    int before = *(int *)rows;
    nap(NULL);
    *(int *)rows = before + 1;
    return 0;
}

static sqlite3 *shared;
static int shared_rows;

static void query(void *unused) {
    sqlite3 *own;
    int own_rows = 0;
    CHECK_EQ(sqlite3_open(":memory:", &own), SQLITE_OK);
    for (int i = 0; i < 10; i++) {
        CHECK_EQ(sqlite3_exec(own, "values (1), (2)", send_row, &own_rows, NULL), SQLITE_OK);
        CHECK_EQ(sqlite3_exec(shared, "values (1)", send_row, &shared_rows, NULL), SQLITE_OK);
        nap(unused);
    }
    CHECK_EQ(own_rows, 20);
    CHECK_EQ(sqlite3_close(own), SQLITE_OK);
}

TEST(a_row_callback_may_park) {
    CHECK_EQ(sqlite3_open(":memory:", &shared), SQLITE_OK);
    run_many(8, query, NULL);
    CHECK_EQ(shared_rows, 80);
    CHECK_EQ(sqlite3_close(shared), SQLITE_OK);
}
