/* A rank's memory budget, and the buffers taken from it. Only the calling thread uses it. */
#ifndef PT_POOL_H
#define PT_POOL_H

#include "lib/base/error.h"
#include "lib/base/limits.h"
#include "lib/base/numbers.h"

typedef struct {
    int64_t limit, used, peak;
    int64_t cached; /* buffers given back and kept, whose pages need not fault again */
    struct pt_cached *cache;
    uint8_t *reserve; /* pages for the next buffers; the first `warm` bytes are resident, and count as cached */
    int64_t reserve_size, warm;
} pt_pool;

/* What a buffer of this size takes from the budget. */
int64_t pt_pool_cost(int64_t size);

static inline int64_t pt_pool_room(const pt_pool *pool) {
    return pool->limit - pool->used;
}

/* The caller has checked for room. NULL when the system is out of memory. */
void *pt_pool_take(pt_pool *pool, int64_t size);
void pt_pool_give(pt_pool *pool, void *buffer, int64_t size);

/* Accounts for memory that something else allocates; negative to take the charge back. */
void pt_pool_charge(pt_pool *pool, int64_t bytes);

/* Fresh pages cost about what decoding into them does. So a rank that is about to wait for a distant store says how
 * much it will take next, and faults that in meanwhile, a little with each call of the second, until that is false.
 * What is left cold still comes on huge pages. */
void pt_pool_expect(pt_pool *pool, int64_t bytes);
bool pt_pool_warm(pt_pool *pool);

/* What a rank keeps from one call to the next. */
#define PT_IDLE_CACHE (96 * PT_MIB)

void pt_pool_shrink_cache(pt_pool *pool, int64_t most);

/* A growing array of plan entries, charged to a pool. */
typedef struct {
    pt_pool *pool;
    int64_t entry_size, count, capacity;
    void *entries;
} pt_list;

#define PT_SHORT_LIST (16 * PT_MIB)
#define PT_LIST_OF(type, from) ((pt_list){.pool = (from), .entry_size = PT_SIZEOF(type)})

/* Adds `count` zeroed entries and returns the first. A short list may pass a tiny budget, so that planning can
 * finish and state the least budget that works. */
void *pt_list_add(pt_list *list, int64_t count, pt_error *err);
void pt_list_sort(pt_list *list, int (*compare)(const void *, const void *));
void pt_list_free(pt_list *list);

#endif
