#include "mpi/api/publish.h"

#include <stdlib.h>

#include "mpi/engine/requests.h"

typedef struct {
    pt_engine *engine;
    pt_store *store;
    pt_request *requests; /* in the order in which their documents take their places */
    int count, commit_point;
} publisher;

static bool run(const publisher *p, pt_request *requests, int count, pt_error *err) {
    return pt_run_requests(p->engine, p->store, requests, count, err);
}

/* A put that failed may only have lost its answer, and a patch may only lack its flush. A patch is compared alone, and
 * a put with the byte after it. */
static void read_back(const publisher *p, const pt_document *document, bool is_whole, pt_outcome *outcome) {
    pt_error ignored;
    int64_t size = document->size + is_whole;
    pt_request get = {PT_GET, document->key, .size = size, .data = malloc((size_t)size)};
    outcome->undecided = !get.data || !run(p, &get, 1, &ignored);
    outcome->stands = !outcome->undecided && get.found && get.moved == document->size &&
                      !memcmp(get.data, document->bytes, (size_t)document->size);
    free(get.data);
}

static bool patch_document(const publisher *p, pt_publication *publication, pt_error *err) {
    const pt_document *document = publication->documents.at;
    bool ok = run(p, &(pt_request){PT_PATCH, document->key, .size = document->size, .data = document->bytes}, 1, err) &&
              run(p, &(pt_request){PT_SYNC, .key = document->key}, 1, err);
    publication->outcome.stands = ok;
    if (!ok && !publication->swaps) read_back(p, document, false, &publication->outcome);
    return ok;
}

static bool line_up(publisher *p, const pt_document *document, pt_error *err) {
    pt_upload *upload = p->store->ops->upload_new(p->store, document->key);
    if (!upload) return pt_fail_memory(err);
    p->requests[p->count++] =
        (pt_request){PT_SEAL, document->key, upload, .size = document->size, .data = document->bytes};
    return true;
}

static bool line_up_all(publisher *p, const pt_documents *documents, bool marks, pt_error *err) {
    static const pt_document mark = {PT_COMMIT_MARK, (uint8_t *)"\n", .size = 1};
    bool ok = !marks || line_up(p, &mark, err);
    for (int i = 1; ok && i < documents->count; i++) ok = !documents->at[i].early || line_up(p, &documents->at[i], err);
    p->commit_point = p->count;
    for (int i = 0; ok && i < documents->count; i++)
        ok = (i > 0 && documents->at[i].early) || line_up(p, &documents->at[i], err);
    return ok;
}

/* All documents are safely stored before the first takes its place, so a full disk cannot cut a commit in two. */
static bool put_documents(publisher *p, pt_publication *publication, pt_error *err) {
    pt_outcome *outcome = &publication->outcome;
    bool marks = publication->documents.count > 1 && !publication->swaps;
    if (!line_up_all(p, &publication->documents, marks, err) || !run(p, p->requests, p->count, err)) return false;
    for (pt_request *request = p->requests; request < p->requests + p->count; request++)
        *request = (pt_request){PT_FINISH, request->key, request->upload, .offset = request->size};
    outcome->marked = outcome->marked || marks;
    if (!run(p, p->requests, marks, err) || !run(p, p->requests + marks, p->commit_point - marks, err)) return false;
    outcome->stands = run(p, p->requests + p->commit_point, 1, err);
    /* A file that is in place but not flushed still is a failure, since a power cut could take it back. */
    bool durable = outcome->stands || p->store->part_size;
    if (!outcome->stands && !publication->swaps) read_back(p, publication->documents.at, true, outcome);
    if (!outcome->stands || !durable ||
        !run(p, p->requests + p->commit_point + 1, p->count - p->commit_point - 1, err) ||
        !run(p, &(pt_request){PT_REMOVE, .key = PT_COMMIT_MARK}, outcome->marked, err))
        return false;
    outcome->marked = false;
    return true;
}

bool pt_publish(pt_engine *engine, pt_store *store, pt_publication *publication, pt_error *err) {
    const pt_documents *documents = &publication->documents;
    if (!documents->count) return true;
    publisher p = {engine, store, .requests = calloc((size_t)documents->count + 1, sizeof *p.requests)};
    bool ok = p.requests || pt_fail_memory(err);
    if (ok) ok = publication->patches ? patch_document(&p, publication, err) : put_documents(&p, publication, err);
    for (int i = 0; i < p.count; i++) store->ops->upload_free(p.requests[i].upload);
    free(p.requests);
    if (!publication->swaps) return ok;
    ok = publication->outcome.stands = ok && store->ops->publish(store, publication->replaces, err);
    if (!publication->patches) pt_withdraw_documents(engine, store, documents, &publication->outcome);
    return ok;
}

void pt_withdraw_documents(pt_engine *engine, pt_store *store, const pt_documents *documents, pt_outcome *outcome) {
    pt_error ignored;
    for (int i = 0; !outcome->stands && !outcome->undecided && i < documents->count; i++)
        outcome->undecided =
            !pt_run_requests(engine, store, &(pt_request){PT_REMOVE, .key = documents->at[i].key}, 1, &ignored);
}

bool pt_store_documents(pt_engine *engine, pt_store *store, const pt_documents *documents, pt_error *err) {
    pt_request *requests = calloc((size_t)documents->count + 1, sizeof *requests);
    bool ok = requests != NULL;
    int count = 0;
    for (; ok && count < documents->count; count++) {
        const pt_document *document = &documents->at[count];
        pt_upload *upload = store->ops->upload_new(store, document->key);
        requests[count] = (pt_request){PT_FINISH, document->key, upload, .size = document->size, document->bytes};
        ok = upload != NULL;
    }
    ok = ok ? pt_run_requests(engine, store, requests, count, err) : pt_fail_memory(err);
    for (int i = 0; i < count; i++) store->ops->upload_free(requests[i].upload);
    free(requests);
    return ok;
}
