/* The jobs on tables that tests/mpi/trial.h fails at every call. Their rows are those of source.parquet. */
#include <stdio.h>

#include "tests/mpi/trial.h"

enum { ONCE = ABSENT + 1, TWICE };

typedef struct {
    pantile_dataset *dataset;
    pantile_array *columns[3];
    int count;
    struct ArrowSchema schema;
    struct ArrowArray rows;
} table;

static void release(struct ArrowSchema *schema, struct ArrowArray *rows) {
    if (schema->release) schema->release(schema);
    if (rows->release) rows->release(rows);
}

static bool is_zarr(const job *self) {
    return strstr(self->uri, ".zarr");
}

static bool find_columns(const job *self, table *found) {
    static const char *const names[] = {"id", "name", "track"};
    found->count = is_zarr(self) ? 2 : 3; /* Zarr has no lists */
    for (int i = 0; i < pt_min(found->count, PT_COUNT(names)); i++)
        if (!alone(pantile_find(found->dataset, names[i], &found->columns[i]))) return false;
    return true;
}

static bool open_table(const job *self, const char *uri, table *opened) {
    return together(pantile_open(self->io, uri, PANTILE_READ, NULL, &opened->dataset)) && find_columns(self, opened);
}

static bool load(table *loaded, const char *options) {
    return together(pantile_table_read(loaded->count, loaded->columns, options, &loaded->schema, &loaded->rows));
}

static bool commit_rows(const table *source, pantile_dataset *target, int times) {
    for (int i = 0; i < times; i++)
        if (!together(pantile_table_append(target, &source->schema, &source->rows, NULL))) return false;
    return together(pantile_commit(target));
}

static bool append_rows(job *self, pantile_mode mode, int times) {
    table source = {0};
    pantile_dataset *target;
    bool ok = open_table(self, "source.parquet", &source) && load(&source, NULL) &&
              together(pantile_open(self->io, self->uri, mode, NULL, &target)) &&
              (commit_rows(&source, target, times) || (roll_back(target) && commit_rows(&source, target, times)));
    release(&source.schema, &source.rows);
    return ok;
}

static const char *as_json(const job *self, table *opened) {
    const char *lines = NULL;
    if (load(opened, "rows=all"))
        MUST(pantile_table_json(self->io, &opened->schema, &opened->rows, 0, opened->rows.length, &lines));
    release(&opened->schema, &opened->rows);
    return lines ? lines : "";
}

static int inspect(job *self) {
    static char once[1 << 14], twice[2 * sizeof once];
    table source = {0}, stored = {0};
    pantile_status status = pantile_open(self->io, self->uri, PANTILE_READ, NULL, &stored.dataset);
    if (status) return state_without_dataset(status);
    if (!find_columns(self, &stored) || !open_table(self, "source.parquet", &source)) return -1;
    snprintf(once, sizeof once, "%s", as_json(self, &source));
    snprintf(twice, sizeof twice, "%s%s", once, once);
    const char *lines = as_json(self, &stored);
    return !strcmp(lines, once) ? ONCE : !strcmp(lines, twice) ? TWICE : -1;
}

static bool run_create(job *self) {
    return append_rows(self, PANTILE_CREATE, 1);
}

static void create(void) {
    try_every_fault(&(trial){__func__, NULL, run_create, inspect, .before = ABSENT, ONCE});
}

static bool run_overwrite(job *self) {
    return append_rows(self, PANTILE_OVERWRITE, 2);
}

static void overwrite(void) {
    try_every_fault(&(trial){__func__, run_create, run_overwrite, inspect, ONCE, TWICE, .replaces = true});
}

static bool run_append(job *self) {
    return append_rows(self, PANTILE_UPDATE, 1);
}

static void append(void) {
    try_every_fault(&(trial){__func__, run_create, run_append, inspect, .before = ONCE, TWICE});
}

static bool copy_rows(const table *source, pantile_dataset *target) {
    return together(pantile_table_copy(source->count, source->columns, target, NULL)) &&
           together(pantile_commit(target));
}

static bool run_copy(job *self) {
    table source = {0};
    pantile_dataset *target;
    return open_table(self, "source.parquet", &source) &&
           together(pantile_open(self->io, self->uri, PANTILE_CREATE, NULL, &target)) &&
           (copy_rows(&source, target) || (roll_back(target) && copy_rows(&source, target)));
}

static void copy(void) {
    try_every_fault(&(trial){__func__, NULL, run_copy, inspect, .before = ABSENT, ONCE});
}

static bool run_string_kernels(const job *self, table *loaded) {
    struct ArrowSchema schemas[3] = {0}, *names = loaded->schema.children[1];
    struct ArrowArray results[3] = {0}, *strings = loaded->rows.children[1];
    bool ok = alone(pantile_strings_count(self->io, names, strings, " ", -1, NULL, &schemas[0], &results[0])) &&
              alone(pantile_strings_replace(self->io, names, strings, "[0-9]+", -1, "#", -1, "regex=on", &schemas[1],
                                            &results[1])) &&
              alone(pantile_strings_split(self->io, &schemas[1], &results[1], " ", -1, NULL, &schemas[2], &results[2]));
    for (int i = 0; i < PT_COUNT(results); i++) release(&schemas[i], &results[i]);
    return ok;
}

static bool run_reads(job *self) {
    table stored = {0};
    const char *lines;
    bool ok = open_table(self, self->uri, &stored) &&
              alone(pantile_where(stored.columns[0], "id >= 7", NULL, &stored.columns[0])) &&
              (load(&stored, "rows=all") || (may_go_on() && load(&stored, "rows=all"))) &&
              alone(pantile_table_json(self->io, &stored.schema, &stored.rows, 0, 1, &lines));
    EXPECT(!ok || strstr(lines, "row 7"));
    ok = ok && run_string_kernels(self, &stored);
    release(&stored.schema, &stored.rows);
    return ok;
}

static void reads(void) {
    try_every_fault(&(trial){__func__, run_create, run_reads, inspect, ONCE, ONCE, .only_reads = true});
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(create), TEST(overwrite), TEST(append), TEST(copy), TEST(reads)};
    return run_scenarios(argc, argv, MPI_THREAD_FUNNELED, cases, PT_COUNT(cases));
}
