/* Loads plugin.c, linked each way. */
#include "test.h"

#include <dlfcn.h>

static void run(const char *path) {
    for (int round = 0; round < 2; round++) {
        void *plugin = dlopen(path, RTLD_NOW);
        CHECK(plugin != NULL);
        ((void (*)(void))dlsym(plugin, "plugin_run"))();
        CHECK_EQ(dlclose(plugin), 0);
    }
}

TEST_PLAIN(a_plugin_that_links_to_gort) {
    run(LIBRARY_DIRECTORY "/libkeep_plugin_gort.so");
}

TEST_PLAIN(a_plugin_that_contains_gort) {
    run(LIBRARY_DIRECTORY "/libkeep_plugin_static.so");
}
