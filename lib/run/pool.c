#include "lib/run/pool.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/text.h"

/* Large buffers are mapped, because malloc would keep freed ones resident. AddressSanitizer only guards malloc's. */
#ifdef __SANITIZE_ADDRESS__
#define SMALLEST_MAPPED PT_HUGE
#else
#define SMALLEST_MAPPED (32 * PT_KIB)
#endif
#define HUGE_PAGE (2 * PT_MIB)

typedef struct pt_cached {
    struct pt_cached *next;
    int64_t cost;
} pt_cached;

/* Eight sizes to a power of two, so that tiles of about one size reuse each other's buffers. */
int64_t pt_pool_cost(int64_t size) {
    if (size < 32 * PT_KIB) return size;
    return pt_round_up(size, pt_min(PT_MIB, (int64_t)1 << (60 - __builtin_clzll((uint64_t)size))));
}

static void drop_reserve(pt_pool *pool) {
    if (pool->reserve_size) munmap(pool->reserve, (size_t)pool->reserve_size);
    pool->cached -= pool->warm;
    pool->reserve_size = pool->warm = 0;
}

/* Keeps the most recently used buffers, which are still in the processor's cache. */
void pt_pool_shrink_cache(pt_pool *pool, int64_t most) {
    if (pool->cached > most || !most) drop_reserve(pool);
    if (pool->cached <= most) return;
    pool->cached = 0;
    for (pt_cached **link = &pool->cache; *link;) {
        pt_cached *buffer = *link;
        if (pool->cached + buffer->cost <= most) {
            pool->cached += buffer->cost;
            link = &buffer->next;
        } else {
            *link = buffer->next;
            munmap(buffer, (size_t)buffer->cost);
        }
    }
}

void pt_pool_charge(pt_pool *pool, int64_t bytes) {
    pool->used += bytes;
    pt_pool_shrink_cache(pool, pt_max(pt_pool_room(pool), 0));
    pool->peak = pt_max(pool->peak, pool->used + pool->cached);
}

static void *reuse(pt_pool *pool, int64_t cost) {
    for (pt_cached **link = &pool->cache; *link; link = &(*link)->next) {
        pt_cached *buffer = *link;
        if (buffer->cost != cost) continue;
        *link = buffer->next;
        pool->cached -= cost;
        return buffer;
    }
    if (cost > pool->reserve_size || cost % sysconf(_SC_PAGESIZE)) return NULL;
    pool->reserve += cost;
    pool->reserve_size -= cost;
    pool->cached -= pt_min(cost, pool->warm);
    pool->warm -= pt_min(cost, pool->warm);
    return pool->reserve - cost;
}

static void *map(int64_t cost) {
    void *buffer = mmap(NULL, (size_t)cost, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (buffer == MAP_FAILED) return NULL;
    if (cost >= 4 * PT_MIB) madvise(buffer, (size_t)cost, MADV_HUGEPAGE);
    return buffer;
}

void pt_pool_expect(pt_pool *pool, int64_t bytes) {
    drop_reserve(pool);
    bytes = (pt_min(bytes, pt_pool_room(pool) / 2) - pool->cached) / HUGE_PAGE * HUGE_PAGE;
    pool->reserve = bytes > SMALLEST_MAPPED ? map(bytes) : NULL;
    pool->reserve_size = pool->reserve ? bytes : 0;
}

bool pt_pool_warm(pt_pool *pool) {
    int64_t some = pt_min(HUGE_PAGE, pool->reserve_size - pool->warm);
    if (!some || pool->cached + 2 * some > pt_pool_room(pool)) return false;
    for (int64_t at = 0; at < some; at += 4 * PT_KIB) pool->reserve[pool->warm + at] = 0;
    pool->warm += some;
    pool->cached += some;
    pt_pool_charge(pool, 0);
    return true;
}

void *pt_pool_take(pt_pool *pool, int64_t size) {
    int64_t cost = pt_pool_cost(size);
    void *buffer = cost < SMALLEST_MAPPED ? malloc((size_t)pt_max(1, size)) : reuse(pool, cost);
    pt_pool_charge(pool, cost);
    if (!buffer && cost >= SMALLEST_MAPPED) {
        /* What is cached is of other sizes, so it should not stay beside the new buffer for long. */
        pt_pool_shrink_cache(pool, pt_max(PT_IDLE_CACHE, pool->cached - cost));
        buffer = map(cost);
    }
    if (!buffer) pool->used -= cost;
    return buffer;
}

void pt_pool_give(pt_pool *pool, void *buffer, int64_t size) {
    if (!buffer) return;
    int64_t cost = pt_pool_cost(size);
    if (cost < SMALLEST_MAPPED) {
        free(buffer);
    } else {
        *(pt_cached *)buffer = (pt_cached){pool->cache, cost};
        pool->cache = buffer;
        pool->cached += cost;
    }
    pt_pool_charge(pool, -cost);
}

static bool grow(pt_list *list, int64_t least, pt_error *err) {
    int64_t capacity = pt_max(least, list->capacity + list->capacity / 4 + 4);
    int64_t bytes = pt_times(capacity, list->entry_size), more = bytes - list->capacity * list->entry_size;
    if (bytes > PT_SHORT_LIST && more > pt_pool_room(list->pool))
        return pt_fail(err, PT_E_MEMORY,
                       "the list of tiles alone does not fit memory=%s; raise it, use more ranks or take a part",
                       pt_phrase_size(list->pool->limit).text);
    void *entries = realloc(list->entries, (size_t)bytes);
    if (!entries) return pt_fail_memory(err);
    pt_pool_charge(list->pool, more);
    list->entries = entries;
    list->capacity = capacity;
    return true;
}

void *pt_list_add(pt_list *list, int64_t count, pt_error *err) {
    if ((!list->entries || count > list->capacity - list->count) && !grow(list, pt_plus(list->count, count), err))
        return NULL;
    void *first = (char *)list->entries + list->count * list->entry_size;
    list->count += count;
    return memset(first, 0, (size_t)(count * list->entry_size));
}

void pt_list_sort(pt_list *list, int (*compare)(const void *, const void *)) {
    if (list->count > 1) qsort(list->entries, (size_t)list->count, (size_t)list->entry_size, compare);
}

void pt_list_free(pt_list *list) {
    if (list->capacity) pt_pool_charge(list->pool, -list->capacity * list->entry_size);
    free(list->entries);
    list->entries = NULL;
    list->count = list->capacity = 0;
}
