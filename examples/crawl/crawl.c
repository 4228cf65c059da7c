/* crawl: fetches every page of one site that links lead to, and prints the status of each.
 *
 *     crawl http://127.0.0.1:8080/ [MOST_PAGES]
 *
 * Each page has a goroutine, and all are in one group. Ctrl-C cancels the group, which ends every
 * transfer and every wait for a turn. It does not read robots.txt, so use it on your own sites. */
#include <gort-curl.h>
#include <libxml/HTMLparser.h>
#include <search.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { AT_ONCE = 16, DEFAULT_PAGES = 1000, MOST_PAGES = 100000 };
#define PAGE_TIMEOUT (30 * GORT_SECOND)

static struct {
    gort_group *group;
    gort_chan *handles; /* the idle ones of AT_ONCE, each with its connection */
    char *site;         /* "scheme://host:port/", with which every address to be visited begins */
    _Atomic int fetched, failed;
    gort_mutex lock; /* guards the rest */
    void *seen;      /* a tree of addresses */
    long room;       /* for more of them */
    bool truncated;
} crawl;

struct page {
    const char *url;
    CURL *easy;
    htmlParserCtxtPtr parser;
};

static int visit(void *url);

/* Returns the address that `link` leads to from `base`, which may be NULL, or else NULL. */
static char *resolve(const char *base, const char *link) {
    const unsigned flags = CURLU_ALLOW_SPACE | CURLU_URLENCODE;
    CURLU *parts = curl_url();
    char *url = NULL;
    if (parts && (!base || !curl_url_set(parts, CURLUPART_URL, base, 0)) &&
        !curl_url_set(parts, CURLUPART_URL, link, base ? flags : 0) &&
        !curl_url_set(parts, CURLUPART_FRAGMENT, NULL, 0))
        curl_url_get(parts, CURLUPART_URL, &url, CURLU_NO_DEFAULT_PORT);
    curl_url_cleanup(parts);
    return url;
}

static int compare(const void *a, const void *b) {
    return strcmp(a, b);
}

static bool remember(char *url) {
    gort_mutex_lock(&crawl.lock);
    GORT_DEFER_UNLOCK(&crawl.lock);
    if (tfind(url, &crawl.seen, compare))
        return false;
    bool fits = crawl.room-- > 0 && tsearch(url, &crawl.seen, compare);
    crawl.truncated |= !fits;
    return fits;
}

static void fail(const char *url, int result) {
    fprintf(stderr, "crawl: %s: %s\n", url, gort_curl_strerror(result));
    crawl.failed++;
}

static void follow(const char *base, const char *link) {
    char *url = *link && *link != '#' ? resolve(base, link) : NULL;
    int error = 0;
    if (!url || strncmp(url, crawl.site, strlen(crawl.site)) != 0 || !remember(url))
        curl_free(url);
    else if ((error = gort_group_go(crawl.group, visit, url)) < 0)
        fail(url, error);
}

static void on_tag(void *arg, const xmlChar *name, const xmlChar **attributes) {
    const struct page *page = arg;
    for (; attributes && attributes[0]; attributes += 2) {
        if (xmlStrEqual(name, BAD_CAST "a") && xmlStrEqual(attributes[0], BAD_CAST "href") &&
            attributes[1])
            follow(page->url, (const char *)attributes[1]);
    }
}

static size_t on_data(char *bytes, size_t one, size_t size, void *arg) {
    (void)one;
    const struct page *page = arg;
    char *type = NULL;
    curl_easy_getinfo(page->easy, CURLINFO_CONTENT_TYPE, &type);
    if (type && strncasecmp(type, "text/html", 9) == 0)
        htmlParseChunk(page->parser, bytes, (int)size, 0);
    return size;
}

static int fetch(struct page *page) {
    curl_easy_setopt(page->easy, CURLOPT_URL, page->url);
    curl_easy_setopt(page->easy, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(page->easy, CURLOPT_WRITEDATA, page);
    int result = gort_curl_perform(page->easy, gort_after(PAGE_TIMEOUT));
    if (result != CURLE_OK)
        return result;

    gort_lock_thread(); /* libxml2 calls back into code that may park */
    htmlParseChunk(page->parser, NULL, 0, 1);
    gort_unlock_thread();
    long status = 0;
    char *moved_to = NULL;
    curl_easy_getinfo(page->easy, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(page->easy, CURLINFO_REDIRECT_URL, &moved_to);
    if (moved_to)
        follow(page->url, moved_to);
    printf("%ld %s\n", status, page->url);
    crawl.fetched++;
    return 0;
}

/* A page that fails does not stop the others, so this always returns 0. */
static int visit(void *url) {
    struct page page = {.url = url};
    if (gort_chan_recv(crawl.handles, &page.easy) < 0)
        return 0;
    page.easy = page.easy ? page.easy : curl_easy_init();
    htmlSAXHandler handler = {.startElement = on_tag};
    page.parser = htmlCreatePushParserCtxt(&handler, &page, NULL, 0, url, XML_CHAR_ENCODING_NONE);
    int result = page.easy && page.parser ? fetch(&page) : -ENOMEM;
    if (result != 0 && result != -ECANCELED)
        fail(url, result);
    htmlFreeParserCtxt(page.parser);
    gort_chan_send_until(crawl.handles, &page.easy, GORT_NO_WAIT);
    return 0;
}

static int cancel_on_signal(void *signals) {
    if (gort_chan_recv(signals, NULL) < 0)
        return 0;
    gort_signal_stop(signals); /* so that a second one ends the process at once */
    gort_ctx_cancel(gort_group_ctx(crawl.group));
    return -EINTR;
}

static int run(int argc, char **argv) {
    char *rest = "";
    crawl.room = argc == 3 ? strtol(argv[2], &rest, 10) : DEFAULT_PAGES;
    crawl.site = argc == 2 || argc == 3 ? resolve(argv[1], "/") : NULL;
    if (!crawl.site ||
        (strncmp(crawl.site, "http:", 5) != 0 && strncmp(crawl.site, "https:", 6) != 0) || *rest ||
        crawl.room < 1 || crawl.room > MOST_PAGES) {
        fprintf(stderr,
                "usage: crawl http[s]://HOST/PATH [MOST_PAGES]\n"
                "MOST_PAGES is from 1 to %d, and %d by default.\n",
                MOST_PAGES, DEFAULT_PAGES);
        return 2;
    }
    gort_chan *signals = gort_chan_new(sizeof(int), 1);
    GORT_DEFER_RELEASE(signals);
    gort_group *watcher = gort_group_new(NULL, 0);
    crawl.group = gort_group_new(NULL, 0);
    crawl.handles = gort_chan_new(sizeof(CURL *), AT_ONCE);
    if (!signals || !watcher || !crawl.group || !crawl.handles ||
        gort_signal_notify(signals, SIGINT) < 0 ||
        gort_group_go(watcher, cancel_on_signal, signals) < 0) {
        fputs("crawl: out of memory\n", stderr);
        return 1;
    }

    for (int i = 0; i < AT_ONCE; i++)
        gort_chan_send(crawl.handles, &(CURL *){NULL}); /* made at its first use */
    follow(NULL, argv[1]);
    gort_group_wait_until(crawl.group, GORT_FOREVER);
    gort_ctx_cancel(gort_group_ctx(watcher));
    bool interrupted = gort_group_join(watcher) != 0;
    gort_group_join(crawl.group);
    fprintf(stderr, "crawl: %d fetched, %d failed%s\n", crawl.fetched, crawl.failed,
            interrupted       ? ", interrupted"
            : crawl.truncated ? ", stopped at MOST_PAGES"
                              : "");
    return interrupted ? 128 + SIGINT : crawl.failed > 0 || fflush(stdout) != 0;
}

int main(int argc, char **argv) {
    xmlInitParser();
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return 1;
    gort_main(run, argc, argv);
}
