/* Puts, multipart uploads and removals. A request is a chain of calls: each one's end picks the next. */
#include <stdio.h>
#include <stdlib.h>

#include "drivers/store/remote/driver.h"
#include "drivers/store/remote/xml.h"

enum { ABORT_PATIENCE = 10 };

struct pt_upload {
    pt_remote *store;
    char *key, mark[PT_LEASE_ID]; /* the mark tells this upload's object from any other */
    bool guest;                   /* another rank began it, and will end it */
    uint8_t *sealed;              /* a small object's bytes, until they are put */
    int64_t sealed_size;

    pthread_mutex_t lock; /* parts come on any lane */
    bool beginning, begun, finished;
    char id[PT_TICKET_SIZE];
    char (*etags)[PT_PART_TICKET_SIZE];
    int parts; /* the room for those */
};

typedef enum { REMOVE, PUT, BEGIN, PART, COMPLETE, CONFIRM, ENDED } stage;

typedef struct {
    pt_object_call object;
    pt_request *request;
    stage stage;
    bool begins; /* this call is the one that asks for the upload's id */
    char query[3 * PT_TICKET_SIZE + 64], *manifest;
} change;

pt_upload *pt_remote_upload_new(pt_store *base, const char *key) {
    pt_upload *upload = calloc(1, sizeof *upload);
    if (upload) upload->key = strdup(key);
    if (!upload || !upload->key) {
        free(upload);
        return NULL;
    }
    upload->store = (pt_remote *)base;
    pt_random_id(upload->mark);
    pthread_mutex_init(&upload->lock, NULL);
    return upload;
}

static bool name_upload(const pt_upload *upload, char *query, size_t capacity) {
    pt_text_append(query, capacity, "uploadId=");
    return pt_append_encoded(query, capacity, upload->id, "");
}

/* Parts that are never completed or aborted stay, unseen, and are billed. */
static void abort_upload(pt_upload *upload) {
    static const pt_call_kind kind = {pt_object_address, .judge = pt_object_judge};
    pt_object_call object;
    pt_error ignored;
    char query[3 * PT_TICKET_SIZE + 64] = "";
    pt_object_init(&object, upload->store, &kind, "DELETE", upload->key, NULL);
    object.query = query;
    object.call.patience = pt_min(object.call.patience, ABORT_PATIENCE);
    pthread_mutex_t *lock = &upload->store->commons->network->control_lock;
    pthread_mutex_lock(lock);
    upload->finished = name_upload(upload, query, sizeof query) && pt_object_wait(&object, &ignored);
    pthread_mutex_unlock(lock);
    pt_call_clear(&object.call);
}

void pt_remote_upload_free(pt_upload *upload) {
    if (!upload) return;
    if (upload->begun && !upload->finished && !upload->guest) abort_upload(upload);
    pthread_mutex_destroy(&upload->lock);
    free(upload->etags);
    free(upload->sealed);
    free(upload->key);
    free(upload);
}

const char *pt_remote_upload_ticket(pt_upload *upload, int part) {
    return part == 0 ? upload->id : part <= upload->parts ? upload->etags[part - 1] : "";
}

static bool keep_etag(pt_upload *upload, int part, const char *etag) {
    pthread_mutex_lock(&upload->lock);
    void *etags = part > upload->parts ? realloc(upload->etags, (size_t)part * sizeof *upload->etags) : upload->etags;
    if (etags) {
        upload->etags = etags;
        while (upload->parts < part) *upload->etags[upload->parts++] = '\0';
        snprintf(upload->etags[part - 1], sizeof *upload->etags, "%s", etag);
    }
    pthread_mutex_unlock(&upload->lock);
    return etags != NULL;
}

bool pt_remote_upload_adopt(pt_upload *upload, int part, const char *ticket) {
    if (part > 0) return keep_etag(upload, part, ticket);
    snprintf(upload->id, sizeof upload->id, "%s", ticket);
    return upload->begun = upload->guest = true;
}

static bool has_begun(pt_upload *upload) {
    pthread_mutex_lock(&upload->lock);
    bool begun = upload->begun;
    pthread_mutex_unlock(&upload->lock);
    return begun;
}

static stage after_begin(const pt_request *request) {
    return request->size > 0 ? PART : request->kind == PT_FINISH ? COMPLETE : ENDED;
}

/* The first part to come asks for the upload's id, and the others wait for it. */
static bool waits(pt_call *call) {
    change *self = (change *)call;
    pt_upload *upload = self->request->upload;
    if (self->stage != BEGIN || self->begins) return false;
    pthread_mutex_lock(&upload->lock);
    if (upload->begun)
        self->stage = after_begin(self->request);
    else if (!upload->beginning)
        upload->beginning = self->begins = true;
    pthread_mutex_unlock(&upload->lock);
    /* Its reply holds the id that an abort needs, so it is waited for even after a failure elsewhere. */
    if (self->begins) call->abandoned = NULL;
    if (self->begins) call->patience = pt_min(call->patience, ABORT_PATIENCE);
    if (self->stage == ENDED) pt_call_cancel(call);
    return self->stage == ENDED || (self->stage == BEGIN && !self->begins);
}

static bool write_manifest(change *self, pt_error *err) {
    const pt_upload *upload = self->request->upload;
    size_t size = 0;
    free(self->manifest);
    FILE *text = open_memstream(&self->manifest, &size);
    if (!text) return pt_fail_memory(err);
    fputs("<CompleteMultipartUpload>", text);
    bool whole = true;
    for (int i = 0; i < upload->parts; i++) {
        whole = whole && *upload->etags[i];
        fprintf(text, "<Part><PartNumber>%d</PartNumber><ETag>%s</ETag></Part>", i + 1, upload->etags[i]);
    }
    fputs("</CompleteMultipartUpload>", text);
    if (fclose(text) != 0) return pt_fail_memory(err);
    self->object.call.body = (const uint8_t *)self->manifest;
    self->object.call.body_size = (int64_t)size;
    return whole || pt_fail(err, PT_E_STATE, "a part of it is missing");
}

static bool address(pt_call *call, char url[PT_URL_SIZE], pt_error *err) {
    static const char *const methods[] = {"DELETE", "PUT", "POST", "PUT", "POST", "HEAD"};
    change *self = (change *)call;
    pt_object_call *object = &self->object;
    const pt_request *request = self->request;
    const pt_upload *upload = request->upload;
    bool sealed = self->stage == PUT && upload->sealed, carries = self->stage == PUT || self->stage == PART;
    call->method = methods[self->stage];
    call->body = sealed ? upload->sealed : request->data;
    call->body_size = sealed ? upload->sealed_size : carries ? request->size : 0;
    object->needs_lease = self->stage != CONFIRM;
    object->extra[0] = (pt_header){NULL, NULL};
    *self->query = '\0';
    if (self->stage == BEGIN) {
        object->extra[0] = (pt_header){object->store->cloud == PT_CLOUD_AWS ? "x-amz-meta-pantile-upload"
                                                                            : "x-goog-meta-pantile-upload",
                                       upload->mark};
        pt_text_append(self->query, sizeof self->query, "uploads=");
    }
    if (self->stage == PART) pt_text_append(self->query, sizeof self->query, "partNumber=%d&", request->part);
    if ((self->stage == PART || self->stage == COMPLETE) && !name_upload(upload, self->query, sizeof self->query))
        return pt_fail(err, PT_E_LIMIT, "the upload's id is too long");
    object->query = *self->query ? self->query : NULL;
    return (self->stage != COMPLETE || write_manifest(self, err)) && pt_object_address(call, url, err);
}

static bool judge_begin(change *self) {
    pt_upload *upload = self->request->upload;
    pthread_mutex_lock(&upload->lock);
    pt_xml_field(&self->object.call.reply, "InitiateMultipartUploadResult", "UploadId", upload->id, sizeof upload->id);
    bool begun = upload->begun = *upload->id;
    pthread_mutex_unlock(&upload->lock);
    return begun || pt_call_again(&self->object.call, "the reply names no upload");
}

static bool judge_part(change *self) {
    pt_call *call = &self->object.call;
    const char *etag = call->reply.etag;
    if (!*etag || strlen(etag) >= PT_PART_TICKET_SIZE || strpbrk(etag, "<>&"))
        return pt_call_fail(call, PT_E_IO, "the server gave a part no usable ETag");
    return keep_etag(self->request->upload, self->request->part, etag) ||
           pt_call_fail(call, PT_E_MEMORY, "out of memory");
}

static bool judge(pt_call *call) {
    change *self = (change *)call;
    pt_object_call *object = &self->object;
    if (self->stage == REMOVE) return pt_object_judge(call);
    bool refused = pt_object_is_refused(object);
    if (self->stage == CONFIRM && (!refused || call->reply.status == 404))
        return !strcmp(call->reply.upload_mark, self->request->upload->mark) ||
               pt_call_fail(call, PT_E_IO, "its multipart upload is gone");
    /* An earlier try may have completed it, and lost only the reply. */
    if (self->stage == COMPLETE && refused && call->reply.status == 404) {
        self->stage = CONFIRM;
        return pt_call_again(call, "its multipart upload is gone");
    }
    if (refused) return pt_object_judge_refusal(object);
    char etag[PT_TAG_SIZE] = "";
    if (self->stage == COMPLETE) pt_xml_field(&call->reply, NULL, "ETag", etag, sizeof etag);
    if (self->stage == COMPLETE)
        return *etag || pt_call_again(call, "the reply does not say that the upload is complete");
    return self->stage == BEGIN ? judge_begin(self) : self->stage != PART || judge_part(self);
}

static void ended(pt_call *call) {
    change *self = (change *)call;
    pt_request *request = self->request;
    pt_upload *upload = request->upload;
    if (upload && self->begins) {
        pthread_mutex_lock(&upload->lock);
        upload->beginning = self->begins = false;
        pthread_mutex_unlock(&upload->lock);
        call->abandoned = request->abandoned;
        call->patience = upload->store->options.deadline;
    }
    bool finishes = upload && request->kind == PT_FINISH;
    bool may_replace = finishes && !*upload->key && (self->stage == PUT || self->stage >= COMPLETE);
    self->stage = self->stage == BEGIN ? after_begin(request) : self->stage == PART && finishes ? COMPLETE : ENDED;
    if (!call->status && self->stage != ENDED) {
        pt_call_start(call->lane, call);
        return;
    }
    if (finishes) upload->finished = !call->status;
    if (may_replace && call->status == PT_E_IO && call->reply.status / 100 != 4) upload->store->base.in_doubt = true;
    if (!call->status && upload) request->moved = request->size;
    pt_object_report(&self->object, request);
    pt_lane_finish(call->lane, request);
    pt_call_clear(call);
    free(self->manifest);
    free(self);
}

/* What was never a multipart upload is put in one piece when it is finished. */
static bool seal(pt_lane *lane, pt_request *request) {
    pt_upload *upload = request->upload;
    upload->sealed = malloc((size_t)request->size + 1);
    if (!upload->sealed) return false;
    if (request->size) memcpy(upload->sealed, request->data, (size_t)request->size);
    request->moved = upload->sealed_size = request->size;
    pt_lane_finish(lane, request);
    return true;
}

bool pt_remote_change(pt_remote *store, pt_lane *lane, pt_request *request) {
    static const pt_call_kind kind = {address, waits, pt_object_watch, .judge = judge, .ended = ended};
    bool in_parts = request->kind == PT_PART || (request->upload && has_begun(request->upload));
    if (request->kind == PT_SEAL && request->upload && !in_parts) return seal(lane, request);
    if (request->kind == PT_REMOVE && !*store->prefix && !*request->key) { /* that would be the bucket itself */
        pt_lane_finish(lane, request);
        return true;
    }
    change *self = calloc(1, sizeof *self);
    if (!self) return false;
    pt_object_init(&self->object, store, &kind, "", request->key, request);
    self->request = request;
    self->stage = request->kind == PT_REMOVE ? REMOVE : in_parts ? BEGIN : PUT;
    pt_call_start(lane, &self->object.call);
    return true;
}
