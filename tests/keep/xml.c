/* libxml2 has an error handler for each thread, and reads its input through a callback. */
#include "keeps.h"

#include <libxml/parser.h>
#include <string.h>

struct parse {
    const char *rest;
    int error_count;
};

static int read_slowly(void *arg, char *buffer, int size) {
    struct parse *parse = arg;
    nap(NULL);
    size_t count = strnlen(parse->rest, size < 4 ? (size_t)size : 4);
    memcpy(buffer, parse->rest, count);
    parse->rest += count;
    return (int)count;
}

static void count_error(void *arg, const char *format, ...) {
    (void)format;
    ((struct parse *)arg)->error_count++;
}

static void parse_some(void *unused) {
    for (int i = 0; i < 6; i++) {
        struct parse parse = {.rest = i % 2 ? "<a><b></a>" : "<a><b/></a>"};
        xmlSetGenericErrorFunc(&parse, count_error);
        xmlFreeDoc(xmlReadIO(read_slowly, NULL, &parse, NULL, NULL, 0));
        xmlSetGenericErrorFunc(NULL, NULL);
        CHECK_EQ(parse.error_count > 0, i % 2);
        nap(unused);
    }
}

TEST(each_parse_has_its_own_error_handler) {
    xmlInitParser();
    run_many(8, parse_some, NULL);
}
