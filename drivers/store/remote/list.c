/* Listings, a page after another. */
#include <stdio.h>
#include <stdlib.h>

#include "drivers/store/remote/driver.h"
#include "drivers/store/remote/xml.h"
#include "lib/run/pool.h"

enum { TOKEN_SIZE = 2048 };

typedef struct {
    pt_object_call object; /* its name is the prefix */
    pt_request *request;   /* NULL for the question whether the root is occupied */
    bool one_level;
    pt_pool uncounted;
    pt_list names; /* of char *, each from malloc */
    char query[PT_URL_SIZE], token[TOKEN_SIZE];

    /* Of the page in hand. */
    int64_t page_start;
    bool is_listing, truncated, encoded, out_of_memory;
    char next_token[TOKEN_SIZE];
} listing;

static void drop_names(listing *self, int64_t count) {
    while (self->names.count > count) free(((char **)self->names.entries)[--self->names.count]);
}

static bool address(pt_call *call, char url[PT_URL_SIZE], pt_error *err) {
    listing *self = (listing *)call;
    char *query = self->query;
    snprintf(query, sizeof self->query, "%s", *self->token ? "continuation-token=" : "");
    bool fits = pt_append_encoded(query, sizeof self->query, self->token, "");
    pt_text_append(query, sizeof self->query, "%s%sencoding-type=url&list-type=2&prefix=", *self->token ? "&" : "",
                   self->one_level ? "delimiter=%2F&" : "");
    if (!fits || !pt_append_encoded(query, sizeof self->query, self->object.name, ""))
        return pt_fail(err, PT_E_LIMIT, "its name is too long");
    self->object.query = query;
    return pt_object_address(call, url, err);
}

static bool visit(void *user, const char *parent, const char *name, const char *text) {
    listing *self = user;
    if (!*parent) self->is_listing = !strcmp(name, "ListBucketResult");
    if (!strcmp(name, "IsTruncated")) self->truncated = !strcmp(text, "true");
    if (!strcmp(name, "EncodingType")) self->encoded = !strcmp(text, "url");
    if (!strcmp(name, "NextContinuationToken")) snprintf(self->next_token, TOKEN_SIZE, "%s", text);
    if (strcmp(name, !strcmp(parent, "Contents") ? "Key" : !strcmp(parent, "CommonPrefixes") ? "Prefix" : "") != 0)
        return true;
    pt_error ignored;
    char **entry = pt_list_add(&self->names, 1, &ignored);
    self->out_of_memory = !entry || !(*entry = strdup(text));
    return !self->out_of_memory;
}

static bool decode(char *name) {
    for (char *plus = strchr(name, '+'); plus; plus = strchr(plus, '+')) *plus = ' ';
    char *decoded = curl_easy_unescape(NULL, name, 0, NULL);
    if (decoded) memcpy(name, decoded, strlen(decoded) + 1);
    curl_free(decoded);
    return decoded != NULL;
}

static bool judge(pt_call *call) {
    listing *self = (listing *)call;
    if (pt_object_is_refused(&self->object)) return pt_object_judge_refusal(&self->object);
    drop_names(self, self->page_start);
    self->is_listing = self->truncated = self->encoded = false;
    *self->next_token = '\0';
    bool sound = pt_xml_walk(&call->reply, visit, self) && self->is_listing;
    char **names = self->names.entries;
    for (int64_t i = self->page_start; sound && self->encoded && i < self->names.count; i++)
        self->out_of_memory = self->out_of_memory || !decode(names[i]);
    if (self->out_of_memory) return pt_call_fail(call, PT_E_MEMORY, "out of memory");
    if (!sound) return pt_call_again(call, "the listing is not well-formed XML");
    if (self->truncated && (!*self->next_token || !strcmp(self->next_token, self->token)))
        return pt_call_fail(call, PT_E_IO, "the server's listing does not say how to go on");
    return true;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* The name inside the folder; NULL for the empty objects by which some tools mark folders, and for the lease. */
static const char *listed_name(const listing *self, const char *name) {
    size_t prefix = strlen(self->object.name), length = strlen(name);
    if (length <= prefix || strncmp(name, self->object.name, prefix) != 0 || !strcmp(name, PT_LEASE_SUFFIX))
        return NULL;
    return !self->one_level && name[length - 1] == '/' ? NULL : name + prefix;
}

static void hand_over(listing *self) {
    pt_request *request = self->request;
    pt_list_sort(&self->names, compare_names);
    char **names = self->names.entries;
    size_t size = 1;
    for (int64_t i = 0; i < self->names.count; i++) size += strlen(names[i]) + 1;
    char *end = (char *)(request->data = malloc(size));
    if (!end) pt_request_fail(request, PT_E_MEMORY, "out of memory");
    for (int64_t i = 0; end && i < self->names.count; i++) {
        const char *name = i && !strcmp(names[i], names[i - 1]) ? NULL : listed_name(self, names[i]);
        if (name) end = stpcpy(end, name) + 1;
    }
    request->moved = end - (char *)request->data;
    request->found = true;
    request->version = !*self->token && !self->truncated;
}

static void free_listing(listing *self) {
    drop_names(self, 0);
    pt_list_free(&self->names);
    pt_call_clear(&self->object.call);
    free(self);
}

static void ended(pt_call *call) {
    listing *self = (listing *)call;
    if (!call->status && self->truncated && (self->request ? !self->request->part : *self->object.name)) {
        memcpy(self->token, self->next_token, TOKEN_SIZE);
        self->page_start = self->names.count;
        pt_call_start(call->lane, call);
    } else if (self->request) {
        pt_object_report(&self->object, self->request);
        if (!call->status) hand_over(self);
        pt_lane_finish(call->lane, self->request);
        free_listing(self);
    }
}

static listing *new_listing(pt_remote *store, pt_request *request) {
    static const pt_call_kind kind = {address, .judge = judge, .ended = ended};
    listing *self = calloc(1, sizeof *self);
    if (!self) return NULL;
    pt_object_init(&self->object, store, &kind, "GET", request ? request->key : "", request);
    self->object.names_bucket = true;
    self->request = request;
    self->one_level = !request || request->kind == PT_LIST;
    self->uncounted.limit = PT_HUGE;
    self->names = PT_LIST_OF(char *, &self->uncounted);
    return self;
}

bool pt_remote_list(pt_remote *store, pt_lane *lane, pt_request *request) {
    listing *self = new_listing(store, request);
    if (!self) return false;
    if (*self->object.name) pt_text_append(self->object.name, sizeof self->object.name, "/");
    pt_call_start(lane, &self->object.call);
    return true;
}

/* Without its final slash, the prefix finds the root in one request, be that an object or a folder. */
bool pt_remote_occupied(pt_store *base, bool *occupied, pt_error *err) {
    pt_remote *store = (pt_remote *)base;
    *occupied = false;
    if (!store->is_bucket) return true;
    listing *self = new_listing(store, NULL);
    if (!self) return pt_fail_memory(err);
    pthread_mutex_lock(&store->commons->network->control_lock);
    bool ok = pt_object_wait(&self->object, err) || pt_fail_in(err, "cannot list %s", base->name);
    pthread_mutex_unlock(&store->commons->network->control_lock);
    for (int64_t i = 0; ok && i < self->names.count; i++) {
        const char *name = ((char **)self->names.entries)[i], *rest = listed_name(self, name);
        *occupied = *occupied || !strcmp(name, store->prefix) || (rest && (!*store->prefix || !strcmp(rest, "/")));
    }
    free_listing(self);
    return ok;
}
