/* A simulation that appends three fields and a time to a group at each step, and may be a restart. */
#ifndef TEST_MODEL_H
#define TEST_MODEL_H

#include "tests/mpi/support.h"

enum { FIELDS = 3, ROWS = 40, COLUMNS = 48 };

typedef struct {
    pantile_context *io;
    pantile_dataset *dataset;
    pantile_array *field[FIELDS], *time; /* TileDB has no time, since all its arrays have one shape */
    test_block own[FIELDS];
} model;

static inline model begin_model(pantile_context *io, const char *uri, const char *options) {
    static const char *const fields[] = {"u", "v", "w"}, *const names[] = {"time", "y", "x"};
    const int64_t shape[] = {0, ROWS, COLUMNS};
    const char *tiles = !strstr(uri, ".zarr") ? "tile=1,10,48" : "tile=1,10,48 shard=1,20,48";
    model m = {.io = io};
    MUST(pantile_open(io, uri, PANTILE_UPDATE_OR_CREATE, options, &m.dataset));
    for (int i = 0; i < FIELDS; i++) {
        m.own[i] = slab_of(io, 2, shape + 1, i % 2);
        if (pantile_find(m.dataset, fields[i], &m.field[i]) != PANTILE_OK)
            MUST(pantile_define(m.dataset, fields[i], PANTILE_F64, 3, shape, names, tiles, &m.field[i]));
    }
    if (!strstr(uri, ".tiledb") && pantile_find(m.dataset, "time", &m.time) != PANTILE_OK)
        MUST(pantile_define(m.dataset, "time", PANTILE_I64, 1, shape, names, NULL, &m.time));
    return m;
}

/* Field i has the values of step + i, and the time is the step. The buffers are spoilt as soon as they may be. */
static inline pantile_status append_step(const model *m) {
    int64_t step = pantile_array_length(m->time, 0);
    MUST(pantile_batch_begin(m->io));
    for (int i = 0; i < FIELDS; i++) {
        block_set(&m->own[i], (int64_t[]){ROWS, COLUMNS}, (pantile_array_length(m->field[i], 0) + i) * ROWS * COLUMNS);
        MUST(pantile_append(m->field[i], m->own[i].layout, PANTILE_F64, m->own[i].cells));
    }
    if (m->time) MUST(pantile_append(m->time, NULL, PANTILE_I64, &step));
    pantile_status status = pantile_batch_end(m->io);
    for (int i = 0; i < FIELDS; i++) block_set(&m->own[i], (int64_t[]){ROWS, COLUMNS}, 12345);
    return status;
}

static inline pantile_status commit_step(const model *m) {
    pantile_status status = append_step(m);
    return status ? status : pantile_commit(m->dataset);
}

static inline pantile_status end_model(model *m) {
    for (int i = 0; i < FIELDS; i++) block_free(&m->own[i]);
    return pantile_close(&m->dataset);
}

#endif
