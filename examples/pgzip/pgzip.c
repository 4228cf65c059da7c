/* pgzip < FILE > FILE.gz: gzip on every core, with zlib just as it comes.
 *
 * Each block of input becomes one gzip member; a gzip file may be any number of members end to end.
 * A pipeline reads and writes them in order, and its window bounds the memory in use. */
#include <gort.h>

#include <err.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

enum {
    BLOCK_SIZE = 1 << 20,
    GZIP_WINDOW = 16 + MAX_WBITS, /* adding 16 asks zlib for a gzip header and trailer */
    MEMORY_LEVEL = 8,             /* zlib's default */
};

struct block {
    size_t input_size, output_size;
    unsigned char input[BLOCK_SIZE];
    unsigned char output[BLOCK_SIZE + BLOCK_SIZE / 8]; /* more than deflate can need */
};

/* The last block may be empty, which makes even no input a valid gzip file. */
static int read_block(void *item, void *unused) {
    (void)unused;
    struct block *block = item;
    if (feof(stdin))
        return -EPIPE;
    block->input_size = fread(block->input, 1, sizeof block->input, stdin);
    if (ferror(stdin))
        err(1, "standard input");
    return 0;
}

/* deflate runs for many time slices and knows nothing of gort. It is preempted like any code. */
static int compress_block(void *item, void *unused) {
    (void)unused;
    struct block *block = item;
    z_stream stream = {.next_in = block->input,
                       .avail_in = (uInt)block->input_size,
                       .next_out = block->output,
                       .avail_out = sizeof block->output};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK ||
        deflate(&stream, Z_FINISH) != Z_STREAM_END)
        errx(1, "cannot compress a block");
    block->output_size = stream.total_out;
    deflateEnd(&stream);
    return 0;
}

static int write_block(void *item, void *unused) {
    (void)unused;
    const struct block *block = item;
    if (fwrite(block->output, block->output_size, 1, stdout) != 1 || fflush(stdout) != 0)
        err(1, "standard output");
    return 0;
}

int main(int argc, char **argv) {
    if (argc > 1 || isatty(STDOUT_FILENO))
        errx(2, "usage: %s < FILE > FILE.gz", argv[0]);
    size_t window = 2 * (size_t)gort_maxprocs() + 2;
    if (gort_pipeline(sizeof(struct block), window, read_block, compress_block, write_block, NULL,
                      NULL))
        errx(1, "out of memory");
}
