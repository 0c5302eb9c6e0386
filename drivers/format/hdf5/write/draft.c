/* The virtual file driver through which libhdf5 writes. It holds all writes back, and steers the space that libhdf5
 * allocates for a chunk to where the chunk lies already. Without features it gets no aggregators and no buffers. */
#include <stdlib.h>

#include "drivers/format/hdf5/handle.h"
#include "drivers/format/hdf5/write/journal.h"
#include "drivers/format/hdf5/write/write.h"

/* The order in which changes reach the file. Other programs ignore chunks until a header has the larger shape. */
typedef enum { SUPERBLOCK, TILES, INDEXES, HEADERS } stage;

/* Headers this close are replayed in one write, which a kill does not divide. */
#define HEADER_GAP (64 * PT_KIB)

typedef struct {
    pt_hdf5_move move;
    stage stage;
    uint8_t *bytes; /* from malloc; NULL for a tile, which has a `from` */
} change;

static int64_t fresh_start;     /* of a file that is being created; it has to look empty until it has its superblock */
static const pt_value stand_in; /* for the bytes of a tile */

static pt_hdf5_draft *draft_of(const H5FD_t *base) {
    return ((const pt_hdf5_handle *)base)->owner;
}

static bool read_draft(const pt_hdf5_draft *draft, pt_extent extent, uint8_t *bytes, pt_error *err) {
    pt_extent old = pt_hdf5_overlap(extent, 0, draft->start),
              added = pt_hdf5_overlap(extent, draft->start, draft->tail.count);
    memset(bytes, 0, (size_t)extent.size);
    if (added.size)
        memcpy(bytes + (added.offset - extent.offset),
               (const uint8_t *)draft->tail.entries + (added.offset - draft->start), (size_t)added.size);
    bool ok = !old.size || draft->fresh || pt_hdf5_ask(draft->source, PT_GET, old, bytes, err);
    for (int64_t i = 0; ok && old.size && i < draft->changes.count; i++) {
        const change *c = (const change *)draft->changes.entries + i;
        pt_extent part = pt_hdf5_overlap(old, c->move.to, c->move.size);
        if (!part.size) continue;
        int64_t skipped = part.offset - c->move.to;
        uint8_t *target = bytes + (part.offset - extent.offset);
        if (c->bytes)
            memcpy(target, c->bytes + skipped, (size_t)part.size);
        else
            ok = pt_hdf5_ask(draft->source, PT_GET, (pt_extent){c->move.from + skipped, part.size}, target, err);
    }
    return ok;
}

static uint8_t *room_in_tail(pt_hdf5_draft *draft, pt_extent extent, pt_error *err) {
    int64_t lacking = extent.offset + extent.size - draft->start - draft->tail.count;
    if (!pt_list_add(&draft->tail, pt_max(0, lacking), err)) return NULL;
    return (uint8_t *)draft->tail.entries + (extent.offset - draft->start);
}

static bool write_draft(pt_hdf5_draft *draft, pt_extent extent, const uint8_t *bytes, stage when, pt_error *err) {
    pt_extent old = pt_hdf5_overlap(extent, 0, draft->start),
              added = pt_hdf5_overlap(extent, draft->start, PT_HUGE - 1);
    if (added.size) {
        uint8_t *room = room_in_tail(draft, added, err);
        if (!room) return false;
        memcpy(room, bytes + old.size, (size_t)added.size);
    }
    if (!old.size) return true;
    change *c = pt_list_add(&draft->changes, 1, err);
    if (!c) return false;
    *c = (change){{.to = old.offset, .size = old.size}, when, malloc((size_t)old.size)};
    if (c->bytes) memcpy(c->bytes, bytes, (size_t)old.size);
    return c->bytes || pt_fail_memory(err);
}

/* libhdf5 keeps a chunk's place if its size stays, and prefers free space that it knows of. */
static bool move_tile(pt_hdf5_draft *draft, int64_t to, pt_error *err) {
    pt_extent tile = draft->tile;
    if (to == tile.offset) return true;
    if (to + tile.size > draft->start) {
        uint8_t *bytes = malloc((size_t)tile.size);
        bool ok = (bytes || pt_fail_memory(err)) && pt_hdf5_ask(draft->source, PT_GET, tile, bytes, err) &&
                  write_draft(draft, (pt_extent){to, tile.size}, bytes, INDEXES, err);
        free(bytes);
        return ok;
    }
    change *c = pt_list_add(&draft->changes, 1, err);
    if (c) *c = (change){{to, tile.offset, tile.size}, TILES, NULL};
    return c != NULL;
}

static haddr_t get_end(const H5FD_t *base, H5FD_mem_t type) {
    pt_hdf5_draft *draft = draft_of(base);
    int64_t end = type == H5FD_MEM_DRAW && draft->false_end ? draft->false_end : draft->end;
    if (type == H5FD_MEM_DRAW) draft->false_end = 0;
    return (haddr_t)end;
}

static herr_t set_end(H5FD_t *base, H5FD_mem_t type, haddr_t end) {
    (void)type;
    draft_of(base)->end = pt_max(draft_of(base)->start, (int64_t)end);
    return 0;
}

static haddr_t on_allocate(H5FD_t *base, H5FD_mem_t type, hid_t transfer, hsize_t size) {
    (void)transfer;
    pt_hdf5_draft *draft = draft_of(base);
    if (type == H5FD_MEM_DRAW && (int64_t)size == draft->tile.size && !draft->paged) return (haddr_t)draft->tile.offset;
    int64_t address = draft->end;
    if (!draft->start) draft->start = fresh_start;
    draft->end = pt_max(draft->start, address + (int64_t)size);
    return (haddr_t)address;
}

static herr_t on_free(H5FD_t *base, H5FD_mem_t type, hid_t transfer, haddr_t address, hsize_t size) {
    (void)type, (void)transfer;
    pt_hdf5_draft *draft = draft_of(base);
    if ((int64_t)address >= draft->start && (int64_t)(address + size) == draft->end) draft->end = (int64_t)address;
    return 0;
}

static herr_t on_read(H5FD_t *base, H5FD_mem_t type, hid_t transfer, haddr_t address, size_t size, void *bytes) {
    (void)transfer;
    const pt_hdf5_draft *draft = draft_of(base);
    if (address >= PT_HUGE || size >= PT_HUGE) return -1;
    pt_extent extent = {(int64_t)address, (int64_t)size};
    pt_error err;
    if (type != H5FD_MEM_DRAW || !draft->noted) return read_draft(draft, extent, bytes, &err) ? 0 : pt_hdf5_note(&err);
    *draft->noted = extent;
    return 0;
}

static herr_t on_write(H5FD_t *base, H5FD_mem_t type, hid_t transfer, haddr_t address, size_t size, const void *bytes) {
    (void)transfer;
    pt_hdf5_draft *draft = draft_of(base);
    pt_extent extent = {(int64_t)address, (int64_t)size};
    pt_error err;
    /* A scalar's fill value may be written first, and its cell may come through a buffer. */
    bool is_tile = bytes == &stand_in || (type == H5FD_MEM_DRAW && extent.size == draft->tile.size &&
                                          (extent.offset == draft->tile.offset || size <= sizeof stand_in));
    stage when = type == H5FD_MEM_SUPER ? SUPERBLOCK : type == H5FD_MEM_OHDR ? HEADERS : INDEXES;
    bool ok = is_tile ? move_tile(draft, extent.offset, &err) : write_draft(draft, extent, bytes, when, &err);
    if (!ok) pt_hdf5_note(&err);
    return 0; /* the note fails the draft; libhdf5 could never close a file that it cannot flush */
}

static const H5FD_class_t calls = {
    .alloc = on_allocate,
    .free = on_free,
    .get_eoa = get_end,
    .set_eoa = set_end,
    .get_eof = get_end,
    .read = on_read,
    .write = on_write,
};

/* Finishes a commit that a kill cut short, and drops what lies beyond the tiles. */
static bool repair(pt_hdf5_draft *draft, const pt_addition *addition, pt_error *err) {
    pt_hdf5_journal journal;
    if (!pt_hdf5_journal_load(&journal, draft->source, err)) return false;
    bool ok = !journal.bytes || pt_hdf5_journal_replay(&journal, draft->source, err);
    draft->start = draft->end = journal.bytes && !addition->count ? journal.end : addition->end;
    pt_hdf5_journal_free(&journal);
    return ok && pt_hdf5_ask(draft->source, PT_RESIZE, (pt_extent){0, draft->start}, NULL, err);
}

static void align_to_pages(pt_hdf5_draft *draft) {
    H5F_fspace_strategy_t strategy = H5F_FSPACE_STRATEGY_NONE;
    hsize_t page = 1;
    hid_t creation = H5Fget_create_plist(draft->id);
    H5Pget_file_space_strategy(creation, &strategy, NULL, NULL);
    H5Pget_file_space_page_size(creation, &page);
    pt_hdf5_drop(creation);
    draft->paged = strategy == H5F_FSPACE_STRATEGY_PAGE;
    if (draft->paged) draft->end = pt_round_up(draft->end, pt_clamp((int64_t)page, 1, PT_GIB));
}

bool pt_hdf5_draft_open(pt_hdf5_draft *draft, pt_source *source, const pt_addition *addition, hid_t creation,
                        pt_error *err) {
    *draft = (pt_hdf5_draft){source, addition->fresh, H5I_INVALID_HID, .uncounted.limit = PT_HUGE};
    draft->tail = PT_LIST_OF(uint8_t, &draft->uncounted);
    draft->changes = PT_LIST_OF(change, &draft->uncounted);
    if (!draft->fresh && !repair(draft, addition, err)) return false;
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, draft->fresh ? H5F_LIBVER_V18 : H5F_LIBVER_LATEST);
    fresh_start = addition->end;
    draft->id = pt_hdf5_handle_open(PT_HDF5_WRITES, calls, (pt_hdf5_handle){.owner = draft},
                                    draft->fresh ? H5F_ACC_TRUNC : H5F_ACC_RDWR, creation, access);
    pt_hdf5_drop(access);
    if (draft->id >= 0) align_to_pages(draft);
    return pt_hdf5_check(err);
}

static pt_extent old_chunk(pt_hdf5_draft *draft, hid_t dataset, const hsize_t *corner, uint32_t *skipped) {
    pt_extent old = {0};
    uint8_t untouched;
    draft->noted = &old;
    if (H5Dread_chunk(dataset, H5P_DEFAULT, corner, skipped, &untouched) < 0) pt_hdf5_excuse("");
    draft->noted = NULL;
    return old;
}

static void enter_chunk(pt_hdf5_draft *draft, hid_t dataset, const hsize_t *corner, pt_extent tile) {
    uint32_t skipped = 0;
    pt_extent old = draft->fresh ? (pt_extent){0} : old_chunk(draft, dataset, corner, &skipped);
    /* Only when a chunk's size changes does libhdf5 forget which filters the old one skipped. */
    if (skipped && old.size == tile.size && tile.size > 1) {
        enter_chunk(draft, dataset, corner, (pt_extent){tile.offset, tile.size - 1});
        old = old_chunk(draft, dataset, corner, &skipped);
    }
    /* libhdf5 would give the place of a chunk's old bytes to another chunk, where a reader with the old index would
     * take it for the first. It forgets only a place that ends the file, so it is told that this one does. */
    if (old.size && old.size != tile.size && !draft->paged) draft->false_end = old.offset + old.size;
    draft->tile = tile;
    H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, corner, (size_t)tile.size, &stand_in);
    draft->tile.size = draft->false_end = 0;
}

static void enter_scalar(pt_hdf5_draft *draft, hid_t dataset, pt_extent tile) {
    hid_t type = H5Dget_type(dataset);
    draft->tile = tile;
    H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, &stand_in);
    draft->tile.size = 0;
    pt_hdf5_drop(type);
}

void pt_hdf5_draft_enter(pt_hdf5_draft *draft, hid_t dataset, const hsize_t *corner, pt_extent tile) {
    if (corner)
        enter_chunk(draft, dataset, corner, tile);
    else
        enter_scalar(draft, dataset, tile);
}

void pt_hdf5_draft_close(pt_hdf5_draft *draft) {
    if (draft->id >= 0) H5Fclose(draft->id);
    draft->id = H5I_INVALID_HID;
}

static int compare_changes(const void *first, const void *second) {
    const change *a = first, *b = second;
    return a->stage != b->stage ? pt_compare(a->stage, b->stage) : pt_compare(a->move.to, b->move.to);
}

/* Sorts the changes into `moves`, with neighbours joined. Those that are not tiles have a `from` of -1. */
static bool plan_moves(pt_hdf5_draft *draft, pt_list *moves, pt_error *err) {
    pt_list sorted = PT_LIST_OF(change, &draft->uncounted);
    change *changes = pt_list_add(&sorted, draft->changes.count, err);
    if (changes && sorted.count) memcpy(changes, draft->changes.entries, (size_t)sorted.count * sizeof *changes);
    pt_list_sort(&sorted, compare_changes);
    pt_hdf5_move *last = NULL;
    bool ok = changes;
    for (int64_t i = 0; ok && i < sorted.count; i++) {
        const change *c = &changes[i];
        int64_t gap = c->stage == HEADERS && !draft->fresh ? HEADER_GAP : 0;
        if (last && c->bytes && c->stage == c[-1].stage && c->move.to <= last->to + last->size + gap) {
            last->size = pt_max(last->size, c->move.to + c->move.size - last->to);
            continue;
        }
        last = pt_list_add(moves, 1, err);
        if (last) *last = (pt_hdf5_move){c->move.to, c->bytes ? -1 : c->move.from, c->move.size};
        ok = last;
    }
    pt_list_free(&sorted);
    return ok;
}

/* The journal takes the tail's place in memory. It has each place's final bytes, so their order cannot harm. */
static bool make_journal(pt_hdf5_draft *draft, pt_list *planned, pt_hdf5_journal *journal, pt_error *err) {
    pt_hdf5_move *moves = planned->entries;
    int64_t next = draft->end;
    for (int64_t i = 0; i < planned->count; i++) {
        if (moves[i].from >= 0) continue;
        moves[i].from = next;
        next += moves[i].size;
        uint8_t *room = room_in_tail(draft, (pt_extent){moves[i].from, moves[i].size}, err);
        if (!room || !read_draft(draft, (pt_extent){moves[i].to, moves[i].size}, room, err)) return false;
    }
    int64_t size = next + pt_hdf5_journal_room(planned->count) - draft->start;
    uint8_t *bytes = room_in_tail(draft, (pt_extent){draft->start, size}, err);
    *journal = (pt_hdf5_journal){draft->start, draft->end, planned->count, size, bytes};
    if (bytes) pt_hdf5_journal_seal(journal, moves);
    return bytes != NULL;
}

static bool cut_at(pt_source *source, int64_t end, pt_error *err) {
    return pt_hdf5_ask(source, PT_RESIZE, (pt_extent){0, end}, NULL, err);
}

static bool store_in_place(const pt_hdf5_journal *journal, pt_source *source, pt_addition *addition, pt_error *err) {
    pt_error ignored;
    if (!pt_hdf5_ask(source, PT_PATCH, (pt_extent){journal->start, journal->size}, journal->bytes, err) ||
        !pt_hdf5_ask(source, PT_SYNC, (pt_extent){0}, NULL, err)) {
        addition->in_doubt = !cut_at(source, journal->start, &ignored);
        return false;
    }
    addition->stands = true;
    addition->end = journal->start + journal->size;
    if (!pt_hdf5_journal_replay(journal, source, err) || !cut_at(source, journal->end, err)) return false;
    addition->end = journal->end;
    return true;
}

static bool store_fresh(const pt_hdf5_journal *journal, pt_source *source, pt_addition *addition, pt_error *err) {
    pt_extent added = {journal->start, journal->end - journal->start};
    if (!pt_hdf5_ask(source, PT_PATCH, added, journal->bytes, err) || !cut_at(source, journal->end, err) ||
        !pt_hdf5_journal_replay(journal, source, err))
        return false;
    addition->end = journal->end;
    return addition->stands = true;
}

bool pt_hdf5_draft_store(pt_hdf5_draft *draft, pt_addition *addition, pt_error *err) {
    pt_list moves = PT_LIST_OF(pt_hdf5_move, &draft->uncounted);
    pt_hdf5_journal journal;
    bool ok = plan_moves(draft, &moves, err) && make_journal(draft, &moves, &journal, err) &&
              (draft->fresh ? store_fresh : store_in_place)(&journal, draft->source, addition, err);
    pt_list_free(&moves);
    return ok;
}

void pt_hdf5_draft_free(pt_hdf5_draft *draft) {
    for (int64_t i = 0; i < draft->changes.count; i++) free(((change *)draft->changes.entries)[i].bytes);
    pt_list_free(&draft->changes);
    pt_list_free(&draft->tail);
}
