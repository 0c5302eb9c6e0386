/* Streams a group's tiles into its object, in the order in which they arrive, so that none waits for a slower one.
 * A file takes each tile as it is. For a bucket they are gathered into parts, which leave as they fill. A job has room
 * for the parts that it cannot do without, and borrows more for as long as each is in flight. Later shards then reuse
 * that memory, where they would fault more in. */
#include "drivers/format/summaries.h"
#include "mpi/engine/sink.h"

enum {
    UPLOAD_COST = 4 * PT_MAX_KEY + PT_TICKET_SIZE, /* what a store keeps of one */
    MOST_SLOTS = 16
};

typedef struct shard_job shard_job;

/* Room for one part. */
typedef struct {
    pt_job_request io;
    uint8_t *bytes; /* NULL while one that is borrowed is not busy */
    bool busy;
} slot;

struct shard_job {
    pt_group_job group;
    uint8_t *block, *index; /* of summaries, which the index follows */
    pt_upload *upload;
    int64_t size, stored_tiles;
    pt_job_request finish;

    int64_t part_size, gathered;
    pt_sink *first, *last, tail; /* that wait for room */
    bool in_parts;
    slot *filling, *head; /* the head is the first part, where that has to wait for the index */
    int own_slots, slot_count;
    slot slots[]; /* its own come first; after them all is the block */
};

/* Of what an object holds beside its tiles. */
static int64_t tail_size(const pt_array *array) {
    return pt_summary_block_size(array->format, array->node, &array->summaries) + array->node->index_size;
}

static int64_t object_bound(const pt_array *array) {
    const pt_grid *grid = &array->node->grid;
    pt_box tiles;
    pt_grid_group_tiles(grid, (int64_t[PT_MAX_DIMS]){0}, &tiles);
    return tail_size(array) + pt_times(pt_box_cells(&tiles), pt_array_tile_bound(array));
}

static int64_t part_size_of(const pt_array *array) {
    int64_t bound = object_bound(array), size = array->store->part_size;
    return size ? pt_min(bound + 1,
                         pt_max(pt_max(size, array->node->index_size + 1), pt_divide_up(bound, PT_MOST_PARTS)))
                : 0;
}

static int count_slots(const pt_array *array, int most) {
    int64_t size = part_size_of(array);
    return size ? (int)pt_min(pt_divide_up(object_bound(array), size), most) : 0;
}

static int count_own_slots(const pt_array *array) {
    return count_slots(array, 1 + array->node->index_first);
}

static int64_t slot_size(const pt_array *array) {
    return part_size_of(array) + array->store->request_memory;
}

pt_job_size pt_shard_job_size(const pt_array *array) {
    return (pt_job_size){PT_SIZEOF(shard_job) + count_slots(array, MOST_SLOTS) * PT_SIZEOF(slot) + tail_size(array) +
                             UPLOAD_COST,
                         .buffer_size = count_own_slots(array) * slot_size(array)};
}

/* The first slot's buffer has room for all its own. */
static void give_back(shard_job *self, slot *part) {
    int64_t slots = part == self->slots ? self->own_slots : part >= self->slots + self->own_slots;
    if (slots) pt_job_repay(&self->group.job, part->bytes, slots * slot_size(self->group.array));
    part->bytes = NULL;
}

static void gather(shard_job *self);

static void part_ended(pt_job_request *io) {
    shard_job *self = (shard_job *)io->job;
    ((slot *)io)->busy = false;
    if ((slot *)io >= self->slots + self->own_slots) give_back(self, (slot *)io);
    gather(self);
}

static void describe_part(const shard_job *self, const slot *part, int64_t offset, int64_t size, pt_request *request) {
    *request = (pt_request){
        PT_PART, self->group.key, self->upload, offset, size, part->bytes, .part = (int)(1 + offset / self->part_size)};
}

/* Sends the part that was being filled. */
static void send_part(shard_job *self) {
    slot *part = self->filling;
    self->filling = NULL;
    self->in_parts = true;
    if (part == self->head) return;
    int64_t offset = (self->gathered - 1) / self->part_size * self->part_size;
    describe_part(self, part, offset, self->gathered - offset, &part->io.errand.request);
    part->io.ended = part_ended;
    pt_job_submit(&self->group.job, &part->io, self->group.array->store);
}

static bool find_slot(shard_job *self) {
    for (slot *part = self->slots; !self->filling && part < self->slots + self->slot_count; part++) {
        if (part->busy) continue;
        if (!part->bytes) part->bytes = pt_job_borrow(&self->group.job, slot_size(self->group.array));
        if (!part->bytes) break;
        self->filling = part;
    }
    if (self->filling) self->filling->busy = true;
    return self->filling != NULL;
}

static void enqueue(shard_job *self, pt_sink *sink) {
    sink->next = NULL;
    *(self->first ? &self->last->next : &self->first) = sink;
    self->last = sink;
    pt_job_hold(sink->job, 1);
}

static void gather(shard_job *self) {
    while (self->first && find_slot(self)) {
        pt_sink *sink = self->first;
        int64_t used = self->gathered % self->part_size, some = pt_min(sink->bytes.size, self->part_size - used);
        memcpy(self->filling->bytes + used, sink->bytes.bytes, (size_t)some);
        sink->bytes = (pt_bytes){sink->bytes.bytes + some, sink->bytes.size - some};
        self->gathered += some;
        if (used + some == self->part_size) send_part(self);
        if (sink->bytes.size > 0) continue;
        self->first = sink->next;
        pt_job_release(sink->job);
    }
    /* The last part leaves beside the others. An object of one part is put whole, when the job finishes. */
    if (self->group.missing || self->first || !self->in_parts) return;
    if (self->filling) send_part(self);
    if (!self->head && !self->slots->busy) give_back(self, self->slots);
}

static void enter(shard_job *self, const pt_sink *sink, const int64_t *tile) {
    const pt_array *array = self->group.array;
    const pt_summary_blocks *blocks = array->format->summary_blocks;
    uint8_t *block = self->block;
    if (sink->bytes.size != PT_ABSENT) {
        array->format->index_put(array->node, self->index, tile, (pt_extent){self->size, sink->bytes.size});
        if (block < self->index) blocks->put(array->node, block, tile, &sink->summary);
    }
    if (self->group.missing) return;
    array->format->index_seal(array->node, self->index);
    if (block < self->index) blocks->seal(array->node, &array->summaries, block, tile);
}

static bool take(pt_group_job *group, pt_sink *sink, const int64_t *tile, pt_error *err) {
    (void)err;
    shard_job *self = (shard_job *)group;
    const pt_array *array = group->array;
    enter(self, sink, tile);
    if (sink->bytes.size != PT_ABSENT) {
        sink->io.errand.request = (pt_request){PT_PART,    group->key,       self->upload,
                                               self->size, sink->bytes.size, .data = (uint8_t *)sink->bytes.bytes};
        self->size += sink->bytes.size;
        self->stored_tiles++;
        if (self->part_size)
            enqueue(self, sink);
        else
            pt_job_submit(sink->job, &sink->io, array->store);
    }
    if (!self->part_size) return true;
    if (!group->missing && self->stored_tiles && !self->head) {
        self->tail = (pt_sink){.job = &group->job, .bytes = {self->block, tail_size(array)}};
        enqueue(self, &self->tail);
    }
    gather(self);
    return true;
}

static bool finish(pt_job *job, pt_error *err) {
    (void)err;
    shard_job *self = (shard_job *)job;
    const pt_node *node = self->group.array->node;
    pt_request *request = &self->finish.errand.request;
    *request = (pt_request){PT_PART,
                            self->group.key,
                            self->upload,
                            node->index_first ? 0 : self->size,
                            tail_size(self->group.array),
                            .data = self->block};
    if (self->head) memcpy(self->head->bytes, self->index, (size_t)node->index_size);
    if (self->part_size)
        describe_part(self, self->slots, 0, self->in_parts && !self->head ? 0 : pt_min(self->gathered, self->part_size),
                      request);
    request->kind = PT_FINISH;
    if (!self->stored_tiles) *request = (pt_request){PT_REMOVE, .key = self->group.key};
    pt_job_submit(job, &self->finish, self->group.array->store);
    return true;
}

static void discard(pt_job *job) {
    shard_job *self = (shard_job *)job;
    for (int i = 0; i < self->slot_count; i++) give_back(self, &self->slots[i]);
    self->group.array->store->ops->upload_free(self->upload);
}

pt_group_job *pt_shard_admit(pt_flow *flow, const pt_array *array, const char *key) {
    shard_job *self = pt_flow_admit(flow, pt_shard_job_size(array), finish);
    if (!self) return NULL;
    const pt_node *node = array->node;
    self->group.array = array;
    self->group.job.discard = discard;
    self->group.take = take;
    self->size = self->gathered = node->index_first ? node->index_size : 0;
    self->part_size = part_size_of(array);
    self->own_slots = count_own_slots(array);
    self->slot_count = count_slots(array, MOST_SLOTS);
    uint8_t *own = self->own_slots ? pt_job_borrow_buffer(&self->group.job) : NULL;
    for (int i = 0; i < self->own_slots; i++) self->slots[i].bytes = own + i * self->part_size;
    self->block = (uint8_t *)(self->slots + self->slot_count);
    self->index = self->block + tail_size(array) - node->index_size;
    array->format->index_clear(node, self->index);
    if (self->block < self->index) array->format->summary_blocks->clear(node, self->block);
    if (node->index_first && find_slot(self)) self->head = self->filling;
    self->upload = array->store->ops->upload_new(array->store, key);
    if (self->upload) return &self->group;
    pt_error_set(pt_flow_error(flow), PT_E_MEMORY, "out of memory");
    return NULL;
}
