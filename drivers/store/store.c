#include "drivers/store/store.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "drivers/store/posix/posix.h"
#include "drivers/store/remote/remote.h"
#include "lib/run/workers.h"

#if PT_HAVE_REMOTE
static const pt_store_ops *const drivers[] = {&pt_posix_ops, &pt_s3_ops, &pt_gcs_ops, &pt_http_ops, &pt_https_ops};
#define STORES "it has file, s3, gs, http and https"
#else
static const pt_store_ops *const drivers[] = {&pt_posix_ops};
#define STORES "buckets and web servers need libcurl, libcrypto and Expat"
#endif

bool pt_store_open(const char *uri, const pt_options *options, pt_store_commons *commons, pt_store **store,
                   pt_error *err) {
    if (!*uri) return pt_fail(err, PT_E_ARGUMENT, "the dataset's name is empty");
    size_t length = strcspn(uri, ":/");
    if (length == 0 || strncmp(uri + length, "://", 3) != 0)
        return pt_posix_ops.open(&pt_posix_ops, uri, options, commons, store, err);
    for (int i = 0; i < PT_COUNT(drivers); i++)
        if (strlen(drivers[i]->scheme) == length && !strncasecmp(uri, drivers[i]->scheme, length))
            return drivers[i]->open(drivers[i], uri, options, commons, store, err);
    return pt_fail(err, PT_E_UNSUPPORTED, "this build has no store for '%.*s://'; " STORES, (int)length, uri);
}

void pt_store_close(pt_store **store) {
    if (*store) (*store)->ops->close(*store);
    *store = NULL;
}

const char *pt_request_name(pt_request_kind kind) {
    switch (kind) {
    case PT_GET: return "get";
    case PT_LIST:
    case PT_LIST_ALL: return "list";
    case PT_REMOVE: return "remove";
    case PT_PART: return "part";
    case PT_SEAL: return "seal";
    case PT_FINISH: return "finish";
    case PT_PATCH: return "patch";
    case PT_RESIZE: return "resize";
    case PT_SYNC: return "sync";
    case PT_CONNECT: return "connect";
    }
    return "request";
}

void pt_random_id(char id[PT_ID_SIZE]) {
    uint64_t bits[2] = {(uint64_t)(1e9 * pt_now()), (uint64_t)getpid()};
    if (getrandom(bits, sizeof bits, 0) < 0) bits[1] ^= (uint64_t)time(NULL) << 32;
    snprintf(id, PT_ID_SIZE, "%016" PRIx64 "%016" PRIx64, bits[0], bits[1]);
}

void pt_request_fail(pt_request *request, pt_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    request->status = status;
    vsnprintf(request->cause, sizeof request->cause, format, arguments);
    va_end(arguments);
}

bool pt_request_check(const pt_store *store, const pt_request *request, pt_error *err) {
    if (request->status == PT_OK) return true;
    pt_request_kind kind = request->kind;
    const char *verb = kind == PT_GET ? "read" : kind == PT_REMOVE ? "remove" : kind < PT_REMOVE ? "list" : "write";
    pt_error_set(err, request->status, "%s", request->cause);
    return pt_fail_in(err, "cannot %s %s%s%s", verb, store->name, *request->key ? "/" : "", request->key);
}

bool pt_store_blame(const pt_store *store, const char *key, pt_error *err) {
    return pt_fail_in(err, "%s%s%s", store->name, *key ? "/" : "", key);
}
