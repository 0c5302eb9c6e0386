/* Scenarios of guests, and of contexts on several threads, on the dataset that TEST_URI names. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/mpi/support.h"

enum { THREADS = 4 };
static const int64_t shape[] = {30, 41};
static const char *const grid = "tile=8,16 shard=8,32";

typedef struct {
    pantile_context *io;
    pantile_dataset *dataset;
    pantile_array *u;
} party;

static party begin_writer(pantile_mode mode) {
    party writer = {.io = start(NULL)};
    writer.dataset = open_dataset(writer.io, getenv("TEST_URI"), mode);
    if (pantile_find(writer.dataset, "ocean/u", &writer.u) != PANTILE_OK)
        writer.u = define(writer.dataset, "ocean/u", PANTILE_F64, 2, shape, grid);
    return writer;
}

static char *ticket_of(const party *writer) {
    const char *ticket;
    MUST(pantile_ticket(writer->u, &ticket));
    return strdup(ticket);
}

/* These make no check of their own, so any thread may call them. */

static pantile_status join(party *guest, MPI_Comm comm, const char *ticket) {
    *guest = (party){0};
    pantile_status status = pantile_init(comm, "compute_threads=2", &guest->io);
    if (!status) status = pantile_open(guest->io, ticket, PANTILE_GUEST, NULL, &guest->dataset);
    return status ? status : pantile_find(guest->dataset, NULL, &guest->u);
}

static pantile_status write_rows(const party *self, int64_t first, int64_t rows, int64_t offset) {
    double cells[30 * 41];
    for (int64_t i = 0; i < rows * shape[1]; i++) cells[i] = value_at(first * shape[1] + i + offset);
    pantile_layout *layout;
    pantile_status status =
        pantile_layout_box(self->io, 2, (int64_t[]){first, 0}, (int64_t[]){rows, shape[1]}, NULL, &layout);
    if (!status) status = pantile_write(self->u, layout, PANTILE_F64, cells);
    pantile_layout_free(&layout);
    return status;
}

typedef struct {
    pthread_t thread;
    int number;
    const char *text;
    char failure[1024];
} task;

static void *end_task(task *self, pantile_status status, pantile_context **io) {
    if (!status) status = pantile_finalize(io);
    if (status) snprintf(self->failure, sizeof self->failure, "%s", pantile_message());
    pantile_finalize(io);
    return NULL;
}

static void run_tasks(void *(*body)(void *), const char *text) {
    task tasks[THREADS];
    for (int i = 0; i < THREADS; i++) {
        tasks[i] = (task){.number = i, .text = text};
        EXPECT(!pthread_create(&tasks[i].thread, NULL, body, &tasks[i]));
    }
    for (int i = 0; i < THREADS; i++) pthread_join(tasks[i].thread, NULL);
    for (int i = 0; i < THREADS; i++) expect(!*tasks[i].failure, tasks[i].failure, __FILE__, __LINE__);
}

static void *write_all_shards(void *argument) {
    task *self = argument;
    party guest;
    pantile_status status = join(&guest, MPI_COMM_NULL, self->text);
    for (int64_t row = 0; !status && row < shape[0]; row += 8)
        status = write_rows(&guest, row, pt_min(8, shape[0] - row), 0);
    if (!status && pantile_counter(guest.io, "bytes_fetched") != 0)
        status = pantile_refuse(NULL, PANTILE_E_STATE, "a write of whole shards fetched something");
    return end_task(self, status, &guest.io);
}

/* Every thread of every rank writes every shard, as retried tasks do, from another folder. */
static void guests_write_all(void) {
    party writer = begin_writer(getenv("TEST_UPDATE") ? PANTILE_UPDATE : PANTILE_OVERWRITE);
    char *ticket = ticket_of(&writer);
    EXPECT(!chdir(".."));
    run_tasks(write_all_shards, ticket);
    MPI_Barrier(MPI_COMM_WORLD);
    MUST(pantile_commit(writer.dataset));
    MUST(pantile_finalize(&writer.io));
    free(ticket);
}

static void limits_of_a_guest(void) {
    party writer = begin_writer(PANTILE_CREATE), guest, stranger;
    char *ticket = ticket_of(&writer);
    const char *other;
    MUST(join(&guest, MPI_COMM_WORLD, ticket));
    FAILS(write_rows(&guest, 0, rank ? 0 : 4, 0), PANTILE_E_ARGUMENT, "whole shards, whose shape is (8, 32)");
    FAILS(write_rows(&guest, 4, rank ? 0 : 26, 0), PANTILE_E_ARGUMENT, "whole shards");
    pantile_array *view;
    MUST(pantile_select(guest.u, "0:16:2", &view));
    FAILS(write_rows(&(party){guest.io, .u = view}, 0, rank ? 0 : 8, 0), PANTILE_E_ARGUMENT, "whole shards");
    FAILS(pantile_commit(guest.dataset), PANTILE_E_ACCESS, "from a ticket");
    FAILS(pantile_rollback(guest.dataset), PANTILE_E_ACCESS, "from a ticket");
    FAILS(pantile_attribute_set_text(guest.dataset, "ocean/u", "units", "K"), PANTILE_E_ACCESS, "from a ticket");
    FAILS(pantile_resize(guest.u, (int64_t[]){40, 41}), PANTILE_E_ACCESS, "from a ticket");
    FAILS(pantile_append(guest.u, NULL, PANTILE_F64, (double[41]){0}), PANTILE_E_ACCESS, "from a ticket");
    FAILS(pantile_define_group(guest.dataset, "more"), PANTILE_E_ACCESS, "from a ticket");
    FAILS(pantile_copy(view, guest.u), PANTILE_E_ACCESS, "from a ticket");
    FAILS(pantile_ticket(guest.u, &other), PANTILE_E_ACCESS, "from a ticket");
    FAILS(pantile_resize(writer.u, (int64_t[]){40, 41}), PANTILE_E_STATE, "its tickets have its shape");
    const char *const not_tickets[] = {"a.zarr", "{}", "{\"pantile_ticket\":1,\"format\":\"npy\",\"uri\":\"a\"}"};
    for (int i = 0; i < PT_COUNT(not_tickets); i++) {
        FAILS(join(&stranger, MPI_COMM_WORLD, not_tickets[i]), PANTILE_E_ARGUMENT, "cannot use the ticket");
        MUST(pantile_finalize(&stranger.io));
    }
    /* The ranks of one guest may share shards. */
    MUST(write_rows(&guest, 30 * rank / ranks, 30 / ranks, 0));
    MUST(pantile_finalize(&guest.io));
    MUST(pantile_commit(writer.dataset));
    MUST(pantile_resize(writer.u, shape));

    pantile_dataset *file = open_dataset(writer.io, "a.npy", PANTILE_CREATE);
    FAILS(pantile_ticket(define(file, NULL, PANTILE_F64, 2, shape, NULL), &other), PANTILE_E_UNSUPPORTED, "only Zarr");
    FAILS(pantile_close(&file), PANTILE_E_STATE, "not created");
    MUST(pantile_finalize(&writer.io));
    free(ticket);
}

static pantile_status close_writer(party *writer) {
    return pantile_close(&writer->dataset) != PANTILE_E_STATE;
}

static pantile_status commit_writer(party *writer) {
    return pantile_commit(writer->dataset);
}

static pantile_status roll_writer_back(party *writer) {
    return pantile_rollback(writer->dataset);
}

static void outlive(pantile_status (*end)(party *)) {
    party writer = begin_writer(PANTILE_UPDATE_OR_CREATE), guest, late;
    char *ticket = ticket_of(&writer);
    MUST(join(&guest, MPI_COMM_WORLD, ticket));
    MUST(write_rows(&guest, 30 * rank / ranks, 30 / ranks, 0));
    MUST(end(&writer));
    FAILS(write_rows(&guest, 0, rank ? 0 : 8, 7), PANTILE_E_CONFLICT, "the ticket is void");
    FAILS(join(&late, MPI_COMM_WORLD, ticket), PANTILE_E_CONFLICT, "the ticket is void");
    if (end == commit_writer) { /* The writer still has its lease, and a new ticket does not revive the old one. */
        free(ticket_of(&writer));
        FAILS(write_rows(&guest, 0, rank ? 0 : 8, 7), PANTILE_E_CONFLICT, "the ticket is void");
        MUST(write_rows(&writer, 30 * rank / ranks, 30 / ranks, 0));
        MUST(pantile_commit(writer.dataset));
    }
    MUST(pantile_finalize(&late.io));
    MUST(pantile_finalize(&guest.io));
    MUST(pantile_finalize(&writer.io));
    free(ticket);
}

static void closed_without_commit(void) {
    outlive(close_writer);
}

static void committed_and_rolled_back(void) {
    outlive(commit_writer);
    outlive(roll_writer_back);
}

/* Hands out a ticket, and waits to be killed. */
static void waiting_writer(void) {
    party writer = begin_writer(PANTILE_UPDATE_OR_CREATE);
    printf("%s\n", ticket_of(&writer));
    fflush(stdout);
    for (;; usleep(100000)) MUST(pantile_test(writer.dataset, NULL));
}

static void lone_guest(void) {
    party guest;
    pantile_status status = join(&guest, MPI_COMM_NULL, getenv("TEST_TICKET"));
    if (!status) status = write_rows(&guest, 0, 30, 0);
    printf("outcome: %s\n", status ? pantile_message() : "stored");
    MUST(pantile_finalize(&guest.io));
}

static pantile_status read_back(party *self, const char *uri) {
    double cells[30 * 41];
    pantile_status status = pantile_open(self->io, uri, PANTILE_READ, NULL, &self->dataset);
    if (!status) status = pantile_find(self->dataset, NULL, &self->u);
    if (!status) status = pantile_read(self->u, NULL, PANTILE_F64, cells);
    for (int i = 0; !status && i < PT_COUNT(cells); i++)
        if (cells[i] != value_at(i)) status = pantile_refuse(NULL, PANTILE_E_DAMAGED, "a cell is wrong");
    return status ? status : pantile_close(&self->dataset);
}

static void *write_and_read_each_format(void *argument) {
    static const char *const suffixes[] = {"nc", "h5", "zarr", "tiledb", "npy"};
    task *self = argument;
    party own = {0};
    char uri[512];
    pantile_status status = pantile_init(MPI_COMM_NULL, "compute_threads=2 sync=off", &own.io);
    for (int i = 0; !status && i < PT_COUNT(suffixes); i++) {
        snprintf(uri, sizeof uri, "%s%d.%s", self->text, self->number, suffixes[i]);
        status = pantile_open(own.io, uri, PANTILE_CREATE, NULL, &own.dataset);
        if (!status) status = pantile_define(own.dataset, NULL, PANTILE_F64, 2, shape, NULL, NULL, &own.u);
        if (!status) status = write_rows(&own, 0, 30, 0);
        if (!status) status = pantile_commit(own.dataset);
        if (!status) status = pantile_close(&own.dataset);
        if (!status) status = read_back(&own, uri);
        if (!status) status = read_back(&own, "shared.h5");
    }
    return end_task(self, status, &own.io);
}

static void contexts_on_threads(void) {
    run_tasks(write_and_read_each_format, getenv("TEST_URI"));
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(guests_write_all),          TEST(limits_of_a_guest), TEST(closed_without_commit),
                               TEST(committed_and_rolled_back), TEST(waiting_writer),    TEST(lone_guest),
                               TEST(contexts_on_threads)};
    return run_scenarios(argc, argv, MPI_THREAD_FUNNELED, cases, PT_COUNT(cases));
}
