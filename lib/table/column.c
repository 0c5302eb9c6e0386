#include "lib/table/column.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "lib/base/numbers.h"

/* Faulting small pages in costs more than decoding into them. AddressSanitizer only guards malloc's buffers. */
#ifdef __SANITIZE_ADDRESS__
#define SMALLEST_MAPPED PT_HUGE
#else
#define SMALLEST_MAPPED (512 * PT_KIB)
#endif
#define HUGE_PAGE (2 * PT_MIB)

enum { MOST_BUFFERS = 3, ALIGNMENT = 64, MOST_KEPT = 64 };

typedef struct {
    uint8_t *bytes;
    int64_t capacity;
} allocation;

typedef struct {
    const void *buffers[MOST_BUFFERS];
    allocation owned[MOST_BUFFERS];
    pt_column children[]; /* and then pointers to them */
} column_parts;

static struct {
    pthread_mutex_t lock;
    int64_t limit, bytes;
    int count;
    allocation at[MOST_KEPT]; /* the oldest first */
} kept = {.lock = PTHREAD_MUTEX_INITIALIZER};

static allocation unkeep(int index) {
    allocation taken = kept.at[index];
    kept.bytes -= taken.capacity;
    memmove(kept.at + index, kept.at + index + 1, (size_t)(--kept.count - index) * sizeof taken);
    return taken;
}

static void keep_at_most(int64_t bytes, int count) {
    while (kept.count && (kept.bytes > bytes || kept.count > count)) {
        allocation oldest = unkeep(0);
        munmap(oldest.bytes, (size_t)oldest.capacity);
    }
}

void pt_column_keep(int64_t bytes) {
    pthread_mutex_lock(&kept.lock);
    keep_at_most(kept.limit += bytes, MOST_KEPT);
    pthread_mutex_unlock(&kept.lock);
}

static void give(allocation old) {
    if (old.capacity < SMALLEST_MAPPED) {
        free(old.bytes);
        return;
    }
    pthread_mutex_lock(&kept.lock);
    bool keeps = old.capacity <= kept.limit;
    if (keeps) {
        keep_at_most(kept.limit - old.capacity, MOST_KEPT - 1);
        kept.at[kept.count++] = old;
        kept.bytes += old.capacity;
    }
    pthread_mutex_unlock(&kept.lock);
    if (!keeps) munmap(old.bytes, (size_t)old.capacity);
}

/* The kept buffer that is nearest in size, within a factor of two. */
static allocation reuse(int64_t capacity) {
    pthread_mutex_lock(&kept.lock);
    int best = -1;
    for (int i = 0; i < kept.count; i++) {
        int64_t size = kept.at[i].capacity;
        if (size > 2 * capacity || 2 * size < capacity) continue;
        if (best < 0 || llabs(size - capacity) <= llabs(kept.at[best].capacity - capacity)) best = i;
    }
    allocation found = best < 0 ? (allocation){0} : unkeep(best);
    pthread_mutex_unlock(&kept.lock);
    return found;
}

/* On a huge page's boundary. */
static uint8_t *map(int64_t capacity) {
    uint8_t *wide =
        mmap(NULL, (size_t)(capacity + HUGE_PAGE), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (wide == MAP_FAILED) return NULL;
    size_t before = -(uintptr_t)wide % HUGE_PAGE;
    if (before) munmap(wide, before);
    munmap(wide + before + capacity, HUGE_PAGE - before);
    madvise(wide + before, (size_t)capacity, MADV_HUGEPAGE);
    return wide + before;
}

/* Moves pages, and copies none. It names no address, since UCX intercepts mremap and does not pass one on. */
static bool remap(allocation *buffer, int64_t capacity) {
    uint8_t *bytes = buffer->bytes ? mremap(buffer->bytes, (size_t)buffer->capacity, (size_t)capacity, MREMAP_MAYMOVE)
                                   : map(capacity);
    if (!bytes || bytes == MAP_FAILED) return false;
    *buffer = (allocation){bytes, capacity};
    return true;
}

/* The last huge page is worth having where a good part of it is used. */
static int64_t capacity_for(int64_t size) {
    int64_t padded = pt_round_up(size, ALIGNMENT) + ALIGNMENT;
    if (padded < SMALLEST_MAPPED) return padded;
    return pt_round_up(padded, padded % HUGE_PAGE >= HUGE_PAGE / 4 ? HUGE_PAGE : 64 * PT_KIB);
}

static bool resize(allocation *buffer, int64_t capacity) {
    if (capacity == buffer->capacity) return true;
    if (pt_min(capacity, buffer->capacity) >= SMALLEST_MAPPED) return remap(buffer, capacity);
    allocation fresh = capacity < SMALLEST_MAPPED ? (allocation){aligned_alloc(ALIGNMENT, (size_t)capacity), capacity}
                                                  : reuse(capacity);
    if (capacity < SMALLEST_MAPPED ? !fresh.bytes : !remap(&fresh, capacity)) {
        give(fresh);
        return false;
    }
    if (buffer->bytes) memcpy(fresh.bytes, buffer->bytes, (size_t)pt_min(capacity, buffer->capacity));
    give(*buffer);
    *buffer = fresh;
    return true;
}

void *pt_column_resize(pt_column *column, int buffer, int64_t size) {
    column_parts *parts = column->private_data;
    if (size > PT_HUGE / 4 || !resize(&parts->owned[buffer], capacity_for(size))) return NULL;
    parts->buffers[buffer] = parts->owned[buffer].bytes;
    return parts->owned[buffer].bytes;
}

static void release_column(pt_column *column) {
    column_parts *parts = column->private_data;
    for (int64_t i = 0; i < column->n_children; i++) pt_column_release(column->children[i]);
    for (int i = 0; i < MOST_BUFFERS; i++) give(parts->owned[i]);
    free(parts);
    column->release = NULL;
}

bool pt_column_init(pt_column *column, int64_t length, int buffers, int64_t children, pt_error *err) {
    column_parts *parts = calloc(1, sizeof *parts + (size_t)children * (sizeof(pt_column) + sizeof(void *)));
    *column = (pt_column){0};
    if (!parts) return pt_fail_memory(err);
    *column = (pt_column){length,
                          .n_buffers = buffers,
                          .n_children = children,
                          .buffers = parts->buffers,
                          .children = (pt_column **)(parts->children + children),
                          .release = release_column,
                          .private_data = parts};
    for (int64_t i = 0; i < children; i++) column->children[i] = parts->children + i;
    return true;
}

void pt_column_release(pt_column *column) {
    if (column->release) column->release(column);
}

const uint8_t *pt_column_cell(pt_form form, const pt_column *column, int64_t row, int64_t *size) {
    enum { INLINED = 12 };
    if (form.kind == PT_FORM_VIEWS) {
        const uint8_t *view = (const uint8_t *)column->buffers[1] + 16 * (column->offset + row);
        *size = pt_column_is_null(column, row) ? 0 : pt_load32(view);
        return *size <= INLINED ? view + 4
                                : (const uint8_t *)column->buffers[2 + pt_load32(view + 8)] + pt_load32(view + 12);
    }
    int64_t start = pt_column_start(form, column, row);
    *size = pt_column_start(form, column, row + 1) - start;
    return *size ? (const uint8_t *)column->buffers[form.buffers - 1] + start : (const uint8_t *)"";
}

int64_t pt_column_bytes(const pt_field *field, const pt_column *column, int64_t first, int64_t end) {
    pt_form form = pt_field_form(field);
    if (first >= end || !form.buffers) return 0;
    int64_t rows = end - first, bytes = column->buffers[0] ? pt_divide_up(rows, 8) : 0;
    if (form.kind == PT_FORM_BITS) return bytes + pt_divide_up(rows, 8);
    if (form.buffers > 1) bytes += rows * form.width;
    for (int64_t row = first, size; form.kind == PT_FORM_VIEWS && row < end; row++) {
        pt_column_cell(form, column, row, &size);
        bytes += size;
    }
    if (form.kind == PT_FORM_VIEWS) return bytes;
    first = pt_column_start(form, column, first);
    end = pt_column_start(form, column, end);
    for (int64_t i = 0; i < field->n_children; i++)
        bytes += pt_column_bytes(field->children[i], column->children[i], first, end);
    return form.kind == PT_FORM_BYTES ? bytes + end - first : bytes;
}
