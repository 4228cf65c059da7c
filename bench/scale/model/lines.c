/* lines.c: what happens when a CPU does not have a line, or is about to lose it. */
#include "lines.h"

#include <string.h>
#include <sys/mman.h>

enum { STEPS_PER_FAULT = 500, NEIGHBOURS = 3 };

struct line *shadow;

void map_shadow(void) {
    shadow = mmap(NULL, SHADOW_SIZE, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (shadow == MAP_FAILED) {
        die("it cannot reserve 1 TiB of address space");
    }
    madvise(shadow, SHADOW_SIZE, MADV_NOHUGEPAGE);
}

/* A range that passes the end of the shadow goes on at its start. */
void forget_pages(uintptr_t start, size_t size) {
    size_t whole = MIN(size, SHADOW_SIZE), to_end = SHADOW_SIZE - start % SHADOW_SIZE;
    madvise(line_of(start), MIN(whole, to_end), MADV_DONTNEED);
    if (whole > to_end) {
        madvise(shadow, whole - to_end, MADV_DONTNEED);
    }
}

void touch_page(uintptr_t address) {
    struct line *first = line_of(address - address % PAGE);
    if (!first->page_present) {
        first->page_present = true;
        total.faults++;
        charge(cost.fault);
        steps += STEPS_PER_FAULT;
    }
}

static void acquire(struct line *line, bool writes) {
    if (writes) {
        memset(line->sharers, 0, sizeof line->sharers);
    }
    line->sharers[here.word] |= here.bit;
    line->owner = writes ? here.owner : 0;
}

static void stall_until(picos time, enum kind kind, uintptr_t address, void **frame) {
    picos stall = MAX(time - now, 0);
    total.stall += stall;
    record(kind, address, frame, stall);
    now += stall;
}

void drain_stores(void **frame) {
    if (self->drained_at > now) {
        const struct miss *last = &self->misses[(self->miss_count - 1) % REMEMBERED_MISSES];
        stall_until(self->drained_at, WRITE, last->address, frame);
    }
}

/* A processor overlaps misses on neighbouring lines, and those of a loop over an array. */
static bool overlaps(uintptr_t address, uintptr_t pc) {
    for (const struct miss *m = self->misses; m < self->misses + REMEMBERED_MISSES; m++) {
        uintptr_t apart = MAX(address, m->address) / LINE - MIN(address, m->address) / LINE;
        bool is_loop = m->pc == pc && is_static(address) && address > m->address;
        if (now - m->at < cost.transfer && apart > 0 && (apart <= NEIGHBOURS || is_loop)) {
            return true;
        }
    }
    return false;
}

/* The other threads run meanwhile. The line may be unmapped, which empties its queue. */
static void wait_in_queue(struct line *line, bool writes) {
    line->queued++;
    if (writes) {
        line->queued_writes++;
    }
    self->in_miss = true;
    catch_up();
    self->in_miss = false;
    if (line->queued > 0) {
        line->queued--;
    }
    if (writes && line->queued_writes > 0) {
        line->queued_writes--;
    }
    line->kept_until = now + cost.hold;
}

static void transfer(struct line *line, uintptr_t address, enum kind kind, void **frame) {
    bool writes = kind == WRITE || kind == ATOMIC, is_free = line->free_at <= now && !line->queued;
    if (kind == PREFETCH && !is_free) {
        return;
    }
    uintptr_t pc = (uintptr_t)frame[1];
    picos start = MAX(now, line->free_at), done = start + cost.transfer;
    line->free_at = writes || line->ends_dirty ? done : start + cost.share;
    line->ends_dirty = writes;
    line->hot_until = done + cost.hot;
    total.transfers++;
    if (is_free && kind != ATOMIC && (kind != READ || overlaps(address, pc))) {
        if (writes) {
            self->drained_at = MAX(done, self->drained_at + cost.overlap);
        }
        stall_until(now + cost.overlap, kind, address, frame);
    } else {
        if (!line->queued) {
            line->kept_until = start + cost.hold;
        }
        stall_until(done, kind, address, frame);
        wait_in_queue(line, writes);
    }
    acquire(line, writes);
    self->misses[self->miss_count++ % REMEMBERED_MISSES] = (struct miss){pc, address, now};
}

void touch_slowly(uintptr_t address, enum kind kind, void **frame) {
    struct line *line = line_of(address);
    if (line->hot_until == 0) {
        if (kind != PREFETCH) {
            touch_page(address);
            line->hot_until = 1;
            line->ends_dirty = true;
            acquire(line, true);
        }
        return;
    }
    /* A request takes a while to reach the holder, which may therefore be that far ahead. */
    bool writes = kind == WRITE || kind == ATOMIC;
    if (!has(line, writes) || now - cost.transfer / 2 > horizon) {
        catch_up();
    }
    bool is_wanted = (writes ? line->queued : line->queued_writes) > 0;
    if (!has(line, writes) || (is_wanted && now > line->kept_until)) {
        transfer(line, address, kind, frame);
    }
}
