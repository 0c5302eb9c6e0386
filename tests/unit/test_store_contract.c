/* What every store promises, checked through store.h alone. The datasets go under the URI in PANTILE_TEST_STORE,
 * which must be empty, or else into a scratch folder. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "drivers/store/store.h"
#include "lib/base/numbers.h"
#include "tests/harness.h"

enum { LANES = 4 };
#define PART (5 * PT_MIB) /* the least that a bucket takes */

static pt_store *open_on(pt_store_commons *commons, const char *name) {
    const char *base = getenv("PANTILE_TEST_STORE");
    char uri[4096];
    snprintf(uri, sizeof uri, "%s/%s", base ? base : test_path("stores"), name);
    pt_options options;
    pt_options_default(&options);
    CHECK_OK(pt_options_from_environment(&options, &test_error));
    options.lease = 3;
    pt_store *store = NULL;
    CHECK_OK(pt_store_open(uri, &options, commons, &store, &test_error));
    return store;
}

static pt_store *open_store(const char *name) {
    static pt_request_budget budget;
    static pt_store_commons commons = {LANES, 64, .leads = true, .budget = &budget};
    return open_on(&commons, name);
}

static pt_request run_on(pt_store *store, int lane, pt_request request) {
    request.store = store;
    store->ops->submit(store, lane, &request);
    while (store->ops->complete && !store->ops->complete(store, lane, 1000, -1)) continue;
    return request;
}

static pt_request run(pt_store *store, pt_request request) {
    request = run_on(store, 0, request);
    CHECK_OK(pt_request_check(store, &request, &test_error));
    return request;
}

static pt_request writing(pt_request_kind kind, const char *key, pt_upload *upload, int64_t offset, const char *text) {
    return (pt_request){.kind = kind,
                        .key = key,
                        .upload = upload,
                        .offset = offset,
                        .size = text ? (int64_t)strlen(text) : 0,
                        .data = (uint8_t *)text};
}

static pt_request reading(const char *key, int64_t offset, int64_t size, void *data) {
    return (pt_request){.kind = PT_GET, .key = key, .offset = offset, .size = size, .data = data};
}

static void put(pt_store *store, const char *key, const char *text) {
    pt_upload *upload = store->ops->upload_new(store, key);
    CU_ASSERT_EQUAL(run(store, writing(PT_FINISH, key, upload, 0, text)).moved, (int64_t)strlen(text));
    store->ops->upload_free(upload);
}

/* Whether every lane sees this text, or for NULL no object. */
static bool holds(pt_store *store, const char *key, const char *text) {
    for (int lane = 0; lane < LANES; lane++) {
        char seen[64] = "";
        pt_request got = run_on(store, lane, reading(key, 0, sizeof seen - 1, seen));
        if (got.status || got.found != (text != NULL) || strcmp(seen, text ? text : "") != 0) return false;
    }
    return true;
}

/* The names, each followed by a blank. */
static const char *listed(pt_store *store, pt_request_kind kind, const char *key) {
    static char names[4096];
    pt_request got = run(store, (pt_request){.kind = kind, .key = key});
    CU_ASSERT_FATAL(got.moved < PT_SIZEOF(names));
    for (int64_t i = 0; i < got.moved; i++) names[i] = (char)(got.data[i] ? got.data[i] : ' ');
    names[got.moved] = '\0';
    free(got.data);
    return names;
}

static bool is_occupied(pt_store *store) {
    bool occupied = false;
    CHECK_OK(store->ops->occupied(store, &occupied, &test_error));
    return occupied;
}

static pt_store *open_aside(const char *name) {
    pt_store *store = open_store(name);
    CHECK_OK(store->ops->claim(store, &test_error));
    store->ops->set_aside(store, true);
    return store;
}

static void ranges_stop_where_the_object_ends(void) {
    static const struct {
        int64_t offset, size;
        const char *text;
    } cases[] = {{0, 10, "0123456789"},
                 {3, 4, "3456"},
                 {8, 5, "89"},
                 {10, 5, ""},
                 {INT64_MAX, 5, ""},
                 {PT_SUFFIX, 3, "789"},
                 {PT_SUFFIX, 0, ""},
                 {PT_SUFFIX, 15, "0123456789"},
                 {4, 0, ""}};
    pt_store *store = open_store("ranges");
    put(store, "a/b", "0123456789");
    for (int i = 0; i < PT_COUNT(cases); i++) {
        char seen[16] = "";
        pt_request got = run(store, reading("a/b", cases[i].offset, cases[i].size, seen));
        CU_ASSERT(got.found && got.object_size == 10 && got.version != 0);
        CU_ASSERT_EQUAL(got.moved, (int64_t)strlen(cases[i].text));
        CU_ASSERT_STRING_EQUAL(seen, cases[i].text);
    }
    pt_store_close(&store);
}

static void whole_objects_come_terminated_and_within_a_limit(void) {
    pt_store *store = open_store("whole");
    put(store, "five", "12345");
    put(store, "empty", "");
    pt_request got = run(store, reading("five", 0, 5, NULL));
    CU_ASSERT(got.found && got.moved == 5 && !strcmp((char *)got.data, "12345"));
    free(got.data);
    got = run(store, reading("empty", 0, 5, NULL));
    CU_ASSERT(got.found && got.moved == 0 && got.version != 0 && got.data[0] == 0);
    free(got.data);
    got = run_on(store, 0, reading("five", 0, 4, NULL));
    CU_ASSERT(got.status == PT_E_LIMIT && !got.data);
    pt_store_close(&store);
}

static void absence_is_no_failure(void) {
    pt_store *store = open_store("absence");
    CU_ASSERT(holds(store, "", NULL) && holds(store, "a/b", NULL));
    CU_ASSERT_STRING_EQUAL(listed(store, PT_LIST_ALL, ""), "");
    run(store, (pt_request){.kind = PT_REMOVE, .key = "a/b"});
    CU_ASSERT_FALSE(is_occupied(store));
    put(store, "a/b", "kept");
    const char *keys[] = {"", "a", "a/c", "a/b/c", "z/z/z"};
    for (int i = 0; i < PT_COUNT(keys); i++) {
        CU_ASSERT(holds(store, keys[i], NULL));
        pt_request got = run(store, reading(keys[i], 0, 100, NULL));
        CU_ASSERT(!got.found && !got.data);
        run(store, (pt_request){.kind = PT_REMOVE, .key = keys[i]});
    }
    CU_ASSERT(holds(store, "a/b", "kept") && is_occupied(store));
    pt_store_close(&store);
}

static void a_store_sees_its_own_writes_on_every_lane(void) {
    pt_store *store = open_store("own");
    put(store, "key", "first");
    CU_ASSERT(holds(store, "key", "first"));
    put(store, "key", "later");
    CU_ASSERT(holds(store, "key", "later"));
    run(store, (pt_request){.kind = PT_REMOVE, .key = "key"});
    CU_ASSERT(holds(store, "key", NULL));
    pt_store_close(&store);
}

static void versions_tell_objects_apart(void) {
    pt_store *reader = open_store("versions"), *writer = open_store("versions");
    char seen[4] = "";
    pt_request get = reading("key", 0, 3, seen);
    put(writer, "key", "one");
    uint64_t first = run(reader, get).version;
    CU_ASSERT_EQUAL(run(writer, get).version, first);
    put(writer, "key", "two");
    uint64_t second = run(writer, get).version;
    CU_ASSERT_NOT_EQUAL(first, second);

    get.version = second; /* learnt from another rank, while this one still knows the first */
    memset(seen, 0, sizeof seen);
    run(reader, get);
    CU_ASSERT_STRING_EQUAL(seen, "two");
    get.version = first;
    CU_ASSERT_EQUAL(run_on(reader, 0, get).status, PT_E_CONFLICT);

    CU_ASSERT(holds(reader, "key", "two"));
    run(writer, (pt_request){.kind = PT_REMOVE, .key = "key"});
    reader->ops->forget(reader);
    CU_ASSERT(holds(reader, "key", NULL));
    get.version = second;
    CU_ASSERT_EQUAL(run_on(reader, 0, get).status, PT_E_CONFLICT);
    pt_store_close(&reader);
    pt_store_close(&writer);
}

static void listings_are_relative_and_sorted(void) {
    pt_store *store = open_store("listings");
    const char *keys[] = {"zarr.json",           "a/c/1", "a/c/10", "a/c/2", "a.b", "a0", ".zattrs",
                          "\xc3\xa9t\xc3\xa9/x", "a/z"};
    for (int i = 0; i < PT_COUNT(keys); i++) put(store, keys[i], "x");
    CU_ASSERT_STRING_EQUAL(listed(store, PT_LIST, ""), ".zattrs a.b a/ a0 zarr.json \xc3\xa9t\xc3\xa9/ ");
    CU_ASSERT_STRING_EQUAL(listed(store, PT_LIST, "a"), "c/ z ");
    CU_ASSERT_STRING_EQUAL(listed(store, PT_LIST_ALL, "a"), "c/1 c/10 c/2 z ");
    CU_ASSERT_STRING_EQUAL(listed(store, PT_LIST_ALL, ""),
                           ".zattrs a.b a/c/1 a/c/10 a/c/2 a/z a0 zarr.json \xc3\xa9t\xc3\xa9/x ");
    CU_ASSERT_STRING_EQUAL(listed(store, PT_LIST, "nowhere"), "");
    CU_ASSERT_STRING_EQUAL(listed(store, PT_LIST, "a0"), "");
    pt_store_close(&store);
}

static void an_upload_shows_only_when_finished(void) {
    pt_store *store = open_store("hidden");
    put(store, "old", "before");
    pt_upload *over = store->ops->upload_new(store, "old"), *dropped = store->ops->upload_new(store, "new/deep/key");
    run(store, writing(PT_SEAL, "old", over, 0, "after"));
    run(store, writing(PT_SEAL, "new/deep/key", dropped, 0, "never"));
    CU_ASSERT(holds(store, "old", "before") && holds(store, "new/deep/key", NULL));
    CU_ASSERT_STRING_EQUAL(listed(store, PT_LIST_ALL, ""), "old ");
    run(store, writing(PT_FINISH, "old", over, 5, NULL));
    store->ops->upload_free(over);
    store->ops->upload_free(dropped);
    store->ops->upload_free(NULL);
    CU_ASSERT(holds(store, "old", "after"));
    CU_ASSERT_STRING_EQUAL(listed(store, PT_LIST, ""), "old ");
    pt_store_close(&store);
}

typedef struct {
    pt_store *store;
    int lane;
    pt_request request;
} errand;

static void *run_errand(void *argument) {
    errand *mine = argument;
    mine->request = run_on(mine->store, mine->lane, mine->request);
    return NULL;
}

/* Lane i does the request for part i of the data, and all lanes run at once. */
static void run_parts(pt_store *store, pt_request_kind kind, pt_upload *upload, uint8_t *data) {
    pthread_t threads[LANES];
    errand errands[LANES];
    for (int i = LANES - 1; i >= 0; i--) {
        pt_request part = {.kind = kind, .key = "a/big", .upload = upload, .offset = i * PART, .size = PART};
        part.part = i + 1;
        part.data = data + part.offset;
        errands[i] = (errand){store, i, part};
        CU_ASSERT_FATAL(pthread_create(&threads[i], NULL, run_errand, &errands[i]) == 0);
    }
    for (int i = 0; i < LANES; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < LANES; i++) CU_ASSERT(errands[i].request.status == PT_OK && errands[i].request.moved == PART);
}

static void check_side_by_side(const char *name, pt_request_kind part, pt_request_kind end) {
    pt_store *store = open_store(name);
    uint8_t *data = malloc(LANES * PART), *seen = calloc(LANES, PART);
    uint64_t seed = 1;
    for (int64_t at = 0; at < LANES * PART; at += 8) pt_store64(data + at, test_random(&seed));
    pt_upload *upload = part == PT_PART ? store->ops->upload_new(store, "a/big") : NULL;
    run_parts(store, part, upload, data);
    run(store, writing(end, "a/big", upload, LANES * PART, NULL));
    store->ops->upload_free(upload);
    run_parts(store, PT_GET, NULL, seen);
    CU_ASSERT(!memcmp(data, seen, LANES * PART));
    free(data);
    free(seen);
    pt_store_close(&store);
}

static void parts_travel_side_by_side(void) {
    check_side_by_side("parts", PT_PART, PT_FINISH);
}

/* For what only stores with a part size can do, or only those without. */
static bool skips(const char *name, bool for_parts) {
    pt_store *store = open_store(name);
    bool skipped = for_parts != (store->part_size > 0);
    if (skipped) printf("skipped, as it does not apply to this store: %s\n", name);
    pt_store_close(&store);
    return skipped;
}

static void ranks_share_an_upload(void) {
    if (skips("shared uploads", true)) return;
    pt_store *one = open_store("shared.npy"), *two = open_store("shared.npy");
    pt_upload *own = one->ops->upload_new(one, ""), *guest = two->ops->upload_new(two, "");
    uint8_t *zeros = calloc(1, PART);
    run(one, (pt_request){PT_PART, "", .upload = own});
    CU_ASSERT(two->ops->upload_adopt(guest, 0, one->ops->upload_ticket(own, 0)));
    run(two, (pt_request){PT_PART, "", guest, PART, 4, (uint8_t *)"tail", .part = 2});
    run(one, (pt_request){PT_PART, "", own, 0, PART, zeros, .part = 1});
    CU_ASSERT(one->ops->upload_adopt(own, 2, two->ops->upload_ticket(guest, 2)));
    two->ops->upload_free(guest);
    run(one, (pt_request){PT_FINISH, "", .upload = own});
    char seen[5] = "";
    CU_ASSERT(run(two, reading("", PT_SUFFIX, 4, seen)).object_size == PART + 4 && !strcmp(seen, "tail") &&
              is_occupied(two));
    one->ops->upload_free(own);
    free(zeros);
    pt_store_close(&one);
    pt_store_close(&two);
}

static void odd_keys_stay_as_they_are(void) {
    static const char *const keys[] = {"%20 100%", "a b+c", "caf\xc3\xa9/\xe6\xb0\xb4", "q?x=1&y#<z>'\""};
    pt_store *store = open_store("odd + 50%");
    for (int i = 0; i < PT_COUNT(keys); i++) put(store, keys[i], keys[i]);
    for (int i = 0; i < PT_COUNT(keys); i++) CU_ASSERT(holds(store, keys[i], keys[i]));
    CU_ASSERT_STRING_EQUAL(listed(store, PT_LIST_ALL, ""), "%20 100% a b+c caf\xc3\xa9/\xe6\xb0\xb4 q?x=1&y#<z>'\" ");
    CU_ASSERT_STRING_EQUAL(listed(store, PT_LIST, "caf\xc3\xa9"), "\xe6\xb0\xb4 ");
    CU_ASSERT(is_occupied(store) && !holds(store, "a b c", "a b+c"));
    pt_store_close(&store);
}

static void long_listings_are_whole(void) {
    enum { KEYS = 1100 };
    pt_store *store = open_store("long");
    char key[16];
    for (int i = 0; i < KEYS; i++) {
        snprintf(key, sizeof key, "k+%04d", i);
        put(store, key, "");
    }
    for (pt_request_kind kind = PT_LIST; kind <= PT_LIST_ALL; kind++) {
        pt_request got = run(store, (pt_request){kind, .key = ""});
        CU_ASSERT(got.moved == KEYS * 7 && !strcmp((char *)got.data + got.moved - 7, key));
        free(got.data);
    }
    pt_store_close(&store);
}

static void the_parent_can_be_read(void) {
    pt_store *parent = open_store("parent"), *child = open_store("parent/child");
    put(parent, "key", "above");
    put(child, "key", "below");
    char seen[8] = "";
    CU_ASSERT(holds(child, "key", "below"));
    run(child, (pt_request){PT_GET, "key", .size = 7, .data = (uint8_t *)seen, .in_parent = true});
    CU_ASSERT(!strcmp(seen, "above") && holds(child, "key", "below"));
    pt_store_close(&parent);
    pt_store_close(&child);
}

static void patches_travel_side_by_side(void) {
    if (skips("patches", false)) return;
    check_side_by_side("patches", PT_PATCH, PT_SYNC);
}

static void ranks_share_an_object(void) {
    if (skips("objects changed in place", false)) return;
    pt_store *one = open_store("shared.npy"), *two = open_store("shared.npy");
    run(two, writing(PT_PATCH, "", NULL, 3, "def"));
    run(one, writing(PT_PATCH, "", NULL, 0, "abc"));
    run(two, writing(PT_SYNC, "", NULL, 0, NULL));
    run(one, writing(PT_SYNC, "", NULL, 0, NULL));
    CU_ASSERT(holds(one, "", "abcdef") && holds(two, "", "abcdef"));

    run(one, (pt_request){.kind = PT_RESIZE, .key = "", .size = 2});
    run(one, (pt_request){.kind = PT_RESIZE, .key = "", .size = 4});
    run(one, writing(PT_SYNC, "", NULL, 0, NULL));
    char seen[] = "xxxxxx";
    CU_ASSERT_EQUAL(run(one, reading("", 0, 6, seen)).object_size, 4);
    CU_ASSERT(!memcmp(seen, "ab\0\0xx", 6));

    put(one, "", "fresh");
    run(one, writing(PT_PATCH, "", NULL, 0, "F"));
    run(one, writing(PT_SYNC, "", NULL, 0, NULL));
    two->ops->forget(two);
    CU_ASSERT(holds(two, "", "Fresh"));
    pt_store_close(&one);
    pt_store_close(&two);
}

static atomic_bool is_writing;

/* A lease on a bucket is only renewed while its writer is at work. */
static void *keep_writing(void *store) {
    pt_store *own = store;
    while (is_writing) {
        run_on(own, 1, (pt_request){PT_REMOVE, .key = "key"});
        nanosleep(&(struct timespec){0, 50000000}, NULL);
    }
    return NULL;
}

static void the_lease_admits_one_writer(void) {
    /* Claiming blocks a rank's other leases, so each writer is a rank of its own. */
    pt_store *first = open_store("lease"), *neighbour = open_store("lease2");
    pt_store *second =
        open_on(&(pt_store_commons){LANES, 64, .leads = true, .budget = &(pt_request_budget){0}}, "lease/");
    CU_ASSERT_STRING_EQUAL(first->location, second->location);
    CU_ASSERT_STRING_EQUAL(first->name, second->name);
    CHECK_OK(first->ops->claim(first, &test_error) && neighbour->ops->claim(neighbour, &test_error));
    pthread_t writer;
    is_writing = true;
    CU_ASSERT_FATAL(pthread_create(&writer, NULL, keep_writing, first) == 0);
    CHECK_FAILS(second->ops->claim(second, &test_error), PT_E_CONFLICT, "another writer");
    is_writing = false;
    pthread_join(writer, NULL);
    CU_ASSERT_FALSE(is_occupied(second));
    pt_store_close(&second); /* must not end the lease of the first */

    put(first, "key", "x");
    pt_store_close(&first);
    second = open_store("lease");
    CHECK_OK(second->ops->claim(second, &test_error));
    CU_ASSERT_STRING_EQUAL(listed(second, PT_LIST, ""), "key ");
    pt_store_close(&second);
    pt_store_close(&neighbour);
}

/* Each of the two datasets is a single object or a folder, as its key says. */
static void check_publishing(const char *name, const char *old_key, const char *new_key) {
    pt_store *writer = open_aside(name), *reader = open_store(name);
    put(writer, old_key, "old");
    CU_ASSERT(holds(writer, old_key, "old") && holds(reader, old_key, NULL) && !is_occupied(writer));
    CHECK_OK(writer->ops->publish(writer, true, &test_error));
    CU_ASSERT(holds(writer, old_key, NULL) && holds(reader, old_key, "old") && is_occupied(writer));

    put(writer, new_key, "new");
    CHECK_FAILS(writer->ops->publish(writer, false, &test_error), PT_E_EXISTS, name);
    reader->ops->forget(reader);
    CU_ASSERT(holds(writer, new_key, "new") && holds(reader, old_key, "old"));
    CHECK_OK(writer->ops->publish(writer, true, &test_error));
    CU_ASSERT(holds(writer, old_key, "old"));

    CHECK_OK(writer->ops->clear_aside(writer, 0, 1, &test_error));
    CU_ASSERT(holds(writer, old_key, NULL));
    CU_ASSERT_STRING_EQUAL(listed(writer, PT_LIST, ""), "");
    writer->ops->set_aside(writer, false);
    CU_ASSERT(holds(writer, new_key, "new"));
    CU_ASSERT(!strcmp(old_key, new_key) || holds(writer, old_key, NULL));
    pt_store_close(&writer);
    pt_store_close(&reader);
}

static void publishing_swaps_whole_datasets(void) {
    if (skips("publishing", false)) return;
    check_publishing("folder-over-folder", "a/old", "a/new");
    check_publishing("file-over-file", "", "");
    check_publishing("file-over-folder", "a/old", "");
    check_publishing("folder-over-file", "", "a/new");
}

static void ranks_share_the_clearing(void) {
    if (skips("clearing", false)) return;
    pt_store *store = open_aside("clearing");
    CHECK_OK(store->ops->clear_aside(store, 0, 1, &test_error));
    for (int i = 0; i < 40; i++) {
        char key[32];
        snprintf(key, sizeof key, "c/%d/%d", i % 5, i);
        put(store, key, "x");
    }
    for (int part = 0; part < 3; part++) {
        size_t before = strlen(listed(store, PT_LIST_ALL, ""));
        CHECK_OK(store->ops->clear_aside(store, part, 3, &test_error));
        CU_ASSERT(strlen(listed(store, PT_LIST_ALL, "")) < before);
    }
    CU_ASSERT_STRING_EQUAL(listed(store, PT_LIST_ALL, ""), "");
    CHECK_OK(store->ops->clear_aside(store, 0, 1, &test_error));
    CU_ASSERT_STRING_EQUAL(listed(store, PT_LIST, ""), "");
    pt_store_close(&store);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(ranges_stop_where_the_object_ends),
        TEST(whole_objects_come_terminated_and_within_a_limit),
        TEST(absence_is_no_failure),
        TEST(a_store_sees_its_own_writes_on_every_lane),
        TEST(versions_tell_objects_apart),
        TEST(listings_are_relative_and_sorted),
        TEST(an_upload_shows_only_when_finished),
        TEST(parts_travel_side_by_side),
        TEST(ranks_share_an_upload),
        TEST(odd_keys_stay_as_they_are),
        TEST(long_listings_are_whole),
        TEST(the_parent_can_be_read),
        TEST(patches_travel_side_by_side),
        TEST(ranks_share_an_object),
        TEST(the_lease_admits_one_writer),
        TEST(publishing_swaps_whole_datasets),
        TEST(ranks_share_the_clearing),
    };
    return test_main(argc, argv, cases, PT_COUNT(cases));
}
