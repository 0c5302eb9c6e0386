/* Opens connections while a dataset's metadata is on its way, so that the requests after it skip the handshakes. */
#include <stdlib.h>
#include <strings.h>

#include "drivers/store/remote/driver.h"
#include "lib/run/workers.h"

typedef struct {
    pt_object_call object;
    pt_request *request; /* its `moved` counts the calls that have not ended */
} connection;

static bool judge(pt_call *call) {
    (void)call;
    return true;
}

static void ended(pt_call *call) {
    pt_request *request = ((connection *)call)->request;
    if (--request->moved == 0) pt_lane_finish(call->lane, request);
    pt_call_clear(call);
    free(call);
}

/* Seconds from one to the next: no less than one costs this thread, so that the metadata is not held up. A server that
 * answers soon then gets only a few. */
static double pace(const pt_remote *store) {
    return strncasecmp(store->known.site.endpoint, "http:", 5) ? 0.005 : 0.001;
}

void pt_remote_connect(pt_remote *store, pt_lane *lane, pt_request *request) {
    static const pt_call_kind kind = {pt_object_address, .judge = judge, .ended = ended};
    connection *self;
    int64_t wanted = PT_CURL_KEEPS_AUTHORITIES ? request->size - lane->connections : 0;
    while (request->moved < wanted && (self = malloc(sizeof *self))) {
        pt_object_init(&self->object, store, &kind, "HEAD", "", request);
        self->request = request;
        self->object.call.only_connects = true;
        pt_call_start(lane, &self->object.call);
        self->object.call.not_before = pt_now() + pace(store) * (double)(request->offset + ++request->moved);
    }
    if (!request->moved) pt_lane_finish(lane, request);
}
