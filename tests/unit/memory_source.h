/* A dataset in memory, for the tests of formats. */
#ifndef TEST_MEMORY_SOURCE_H
#define TEST_MEMORY_SOURCE_H

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "drivers/format/format.h"
#include "drivers/format/json.h"
#include "tests/harness.h"

static struct {
    pt_documents objects;
    const char *forbidden; /* a key whose requests fail */
    const char *listing;   /* names between bars, to give for the root in place of the true ones */
    int gets, lists;
    pt_catalog catalog;
} memory;

static inline pt_document *memory_find(const char *key) {
    for (int i = memory.objects.count - 1; i >= 0; i--)
        if (!strcmp(memory.objects.at[i].key, key)) return &memory.objects.at[i];
    return NULL;
}

static inline void memory_clear(void) {
    pt_documents_free(&memory.objects);
    pt_catalog_free(&memory.catalog);
    memset(&memory, 0, sizeof memory);
}

static inline void memory_put(const char *key, const void *bytes, int64_t size) {
    CHECK_OK(pt_documents_add(&memory.objects, key, bytes, size, &test_error));
}

/* JSON is easier to read in C with ' for ". */
static inline char *with_quotes(char *text) {
    for (char *at = text; (at = strchr(at, '\''));) *at = '"';
    return text;
}

static inline PT_PRINTF(2, 3) void memory_json(const char *key, const char *format, ...) {
    char text[8192];
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memory_put(key, with_quotes(text), size);
}

static inline bool json_is(json_object *value, const char *expected) {
    char *text = with_quotes(strdup(expected));
    bool same = !strcmp(pt_json_text(value, false), text);
    if (!same) fprintf(stderr, "got %s\n", pt_json_text(value, false));
    free(text);
    return same;
}

static inline void memory_get(pt_request *request) {
    memory.gets++;
    const pt_document *object = memory_find(request->key);
    request->found = object;
    if (!object) return;
    request->object_size = object->size;
    request->moved = pt_clamp(object->size - request->offset, 0, request->size);
    if (!request->data) request->data = calloc((size_t)request->moved + 1, 1);
    memcpy(request->data, object->bytes + request->offset, (size_t)request->moved);
}

/* Names come in the order in which they were stored. */
static inline void memory_list(pt_request *request) {
    memory.lists++;
    char *names;
    size_t size, skip = *request->key ? strlen(request->key) + 1 : 0;
    FILE *stream = open_memstream(&names, &size);
    fputc('|', stream);
    if (memory.listing && !skip) fprintf(stream, "%s|", memory.listing);
    for (int i = 0; i < memory.objects.count && (skip || !memory.listing); i++) {
        const char *key = memory.objects.at[i].key;
        if (skip && (strncmp(key, request->key, skip - 1) != 0 || key[skip - 1] != '/')) continue;
        char name[PT_MAX_KEY];
        int length = (int)strcspn(key + skip, "/");
        snprintf(name, sizeof name, "|%.*s|", length + 1, key + skip);
        fflush(stream);
        if (!strstr(names, name)) fputs(name + 1, stream);
    }
    fclose(stream);
    for (size_t i = 1; i < size; i++) names[i - 1] = (char)(names[i] == '|' ? '\0' : names[i]);
    request->data = (uint8_t *)names;
    request->moved = (int64_t)size - 1;
}

static inline bool memory_run(pt_source *source, pt_request *requests, int count, pt_error *err) {
    for (pt_request *request = requests; request < requests + count; request++) {
        CU_ASSERT(pt_path_check(request->key, err));
        if (memory.forbidden && !strcmp(request->key, memory.forbidden))
            pt_request_fail(request, PT_E_ACCESS, "forbidden");
        else
            (request->kind == PT_GET ? memory_get : memory_list)(request);
        if (!pt_request_check(source->store, request, err)) return false;
    }
    return true;
}

/* Opens the dataset, whose name is "data", into memory.catalog. */
static inline bool memory_probe(const pt_format *format, pt_open_purpose purpose, bool *recognised) {
    static char name[] = "data";
    pt_store store = {.name = name};
    pt_source source = {&store, PT_AUTO, memory_run, .leads = true, .run_alone = memory_run};
    pt_catalog_free(&memory.catalog);
    memory.gets = memory.lists = 0;
    return format->open(&memory.catalog, &source, purpose, recognised, &test_error);
}

static inline bool memory_open(const pt_format *format, pt_open_purpose purpose) {
    bool recognised = false, ok = memory_probe(format, purpose, &recognised);
    CU_ASSERT(recognised);
    return ok;
}

static inline pt_node *node_at(const char *path) {
    pt_node *node = pt_catalog_find(&memory.catalog, path);
    CU_ASSERT_PTR_NOT_NULL_FATAL(node);
    return node;
}

/* For CHECK_OK and CHECK_FAILS on a node's refusal. */
static inline bool allows(const pt_error *refusal) {
    if (refusal) test_error = *refusal;
    return !refusal;
}

static inline bool shape_is(int ndim, const int64_t *shape, const char *expected) {
    return !strcmp(pt_phrase_shape(ndim, shape).text, expected);
}

static inline bool chain_is(const pt_node *array, const char *expected) {
    return !strcmp(pt_chain_describe(&array->chain).text, expected);
}

/* Adds a node as the engine would: a group with PT_NO_TYPE. A refused one is taken out again. */
static inline bool memory_define(const pt_format *format, const char *path, pt_type type, int ndim,
                                 const int64_t *shape, const pt_value *fill, const char *text) {
    pt_options options;
    pt_options_default(&options);
    CHECK_OK(pt_options_parse(&options, text, PT_FOR_DEFINE, &test_error));
    pt_node *node = pt_catalog_add(&memory.catalog, path, type != PT_NO_TYPE, &test_error);
    CHECK_OK(node);
    node->type = type;
    pt_grid_init(&node->grid, ndim, shape);
    if (format->define(&memory.catalog, node, fill, &options, &(pt_tiling_hint){.ranks = 1}, &test_error)) return true;
    pt_catalog_truncate(&memory.catalog, memory.catalog.count - 1);
    return false;
}

/* Stores no more than `most` of a commit's documents, and gives the keys of all, each followed by a blank. */
static inline pt_phrase memory_commit(const pt_format *format, int most) {
    pt_documents documents = {0};
    pt_phrase keys = {""};
    CHECK_OK(format->documents(&memory.catalog, &documents, &test_error));
    for (int i = 0; i < documents.count; i++) {
        if (i < most) memory_put(documents.at[i].key, documents.at[i].bytes, documents.at[i].size);
        pt_text_append(keys.text, sizeof keys.text, "%s ", documents.at[i].key);
    }
    for (int i = 0; i < memory.catalog.count; i++) memory.catalog.nodes[i]->dirty = false;
    pt_documents_free(&documents);
    return keys;
}

#endif
