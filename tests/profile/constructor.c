/* A library with no debug information, whose constructor calls the program that loads it. */
void while_loading(void);

static volatile int calls; /* so that the call below is no jump */

__attribute__((noinline)) void called_by_the_loader(void) {
    while_loading();
    calls++;
}

__attribute__((constructor)) static void construct(void) {
    called_by_the_loader();
}
