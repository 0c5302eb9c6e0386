#include "mpi/engine/source.h"

#include <stdlib.h>

#include "lib/base/buffer.h"
#include "mpi/engine/requests.h"

static bool is_listed(const pt_overview *overview, const char *key) {
    size_t length = strcspn(key, "/") + 1;
    for (const char *name = NULL; (name = pt_next_name(overview->names, overview->size, name));)
        if (!strncmp(name, key, length)) return true;
    return false;
}

static bool knows(const pt_overview *overview, const pt_request *request) {
    if (request->kind == PT_LIST) return overview->whole && !*request->key;
    if (request->kind != PT_GET || request->in_parent || request->version) return false;
    return *request->key ? overview->whole && !is_listed(overview, request->key) : overview->no_root;
}

static bool answer(const pt_overview *overview, pt_request *request, pt_error *err) {
    request->found = request->kind == PT_LIST;
    request->moved = request->object_size = request->found ? overview->size : 0;
    if (!request->found) return true;
    request->version = 1;
    request->data = malloc((size_t)overview->size + 1);
    if (request->data) memcpy(request->data, overview->names, (size_t)overview->size);
    return request->data || pt_fail_memory(err);
}

/* Not all who may read a bucket may list it. */
static bool run_with_listing(const pt_own_source *self, pt_request *request, pt_error *err) {
    pt_overview *overview = self->overview;
    pt_request both[] = {*request, {PT_LIST, "", .part = 1}};
    bool ok = pt_run_requests(self->engine, self->store, both, PT_COUNT(both), err);
    overview->asked = true;
    overview->whole = ok && both[1].version;
    overview->names = (char *)both[1].data;
    overview->size = both[1].moved;
    overview->no_root = overview->no_root || (overview->whole && overview->size);
    if (ok || both[1].status != PT_E_ACCESS || request->kind == PT_LIST) {
        *request = both[0];
        return ok;
    }
    if (!request->data) free(both[0].data);
    return pt_run_requests(self->engine, self->store, request, 1, err);
}

static bool take_early(pt_request *early, pt_request *request) {
    if (!early || !early->data || request->kind != PT_GET || request->data || request->in_parent || request->version ||
        request->size < early->moved || strcmp(request->key, early->key) != 0)
        return false;
    *request = *early;
    early->data = NULL;
    return true;
}

static bool run_alone(pt_source *source, pt_request *requests, int count, pt_error *err) {
    const pt_own_source *self = (const pt_own_source *)source;
    pt_overview *overview = self->overview;
    if (count == 1 && take_early(self->early, requests)) return true;
    int known = 0;
    while (overview && known < count && knows(overview, &requests[known])) known++;
    for (int i = 0; known == count && i < count; i++)
        if (!answer(overview, &requests[i], err)) return false;
    if (known == count) return true;
    bool one_get = overview && count == 1 && requests->kind == PT_GET && !requests->in_parent;
    bool inside = one_get || (overview && count == 1 && requests->kind == PT_LIST);
    if (inside && *requests->key && !overview->asked) return run_with_listing(self, requests, err);
    if (!pt_run_requests(self->engine, self->store, requests, count, err)) return false;
    if (one_get && !*requests->key) overview->no_root = !requests->found;
    return true;
}

pt_own_source pt_source_alone(pt_engine *engine, pt_store *store) {
    return (pt_own_source){{store, PT_AUTO, run_alone, .leads = true, .run_alone = run_alone}, engine, .store = store};
}
