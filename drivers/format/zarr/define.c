/* Lays out a new node, and makes its document. Other readers are strict, so it has every field and no others. */
#include <math.h>

#include "drivers/format/zarr/internal.h"

/* Gives `value`, or releases it where it could not be completed. */
static json_object *if_complete(json_object *value, bool complete) {
    if (complete) return value;
    json_object_put(value);
    return NULL;
}

static bool put_integer(json_object *object, const char *key, int64_t number) {
    return pt_json_put(object, key, json_object_new_int64(number));
}

static json_object *object_of(const char *key, json_object *value) {
    json_object *object = json_object_new_object();
    return if_complete(object, pt_json_put(object, key, value));
}

static json_object *named(const char *name) {
    return object_of("name", json_object_new_string(name));
}

static json_object *extension(const char *name, json_object *settings) {
    json_object *object = named(name);
    return if_complete(object, pt_json_put(object, "configuration", settings));
}

static json_object *bytes_codec(bool big) {
    return extension("bytes", object_of("endian", json_object_new_string(big ? "big" : "little")));
}

static json_object *blosc_settings(const pt_codec *codec, int64_t tile_size) {
    static const char *const shuffles[] = {"noshuffle", "shuffle", "bitshuffle"};
    json_object *settings = object_of("cname", json_object_new_string(codec->compressor));
    return if_complete(settings, put_integer(settings, "clevel", pt_min(codec->level, 9)) &&
                                     pt_json_put_text(settings, "shuffle", shuffles[codec->shuffle]) &&
                                     put_integer(settings, "typesize", codec->width) &&
                                     put_integer(settings, "blocksize", pt_blosc_block_size(tile_size, codec->width)));
}

static json_object *byte_codec(const pt_codec *codec, int64_t tile_size) {
    if (codec->kind == PT_CODEC_CRC32C) return named("crc32c");
    if (codec->kind == PT_CODEC_BLOSC) return extension("blosc", blosc_settings(codec, tile_size));
    json_object *settings = object_of("level", json_object_new_int(codec->level));
    if (codec->kind == PT_CODEC_GZIP) return extension("gzip", settings);
    bool complete = pt_json_put(settings, "checksum", json_object_new_boolean(codec->checksum));
    return extension("zstd", if_complete(settings, complete));
}

static bool push_transpose(json_object *list, const pt_grid *grid) {
    int64_t order[PT_MAX_DIMS];
    bool needed = false;
    for (int d = 0; d < grid->ndim; d++) {
        order[d] = grid->order[d];
        needed |= order[d] != d;
    }
    return !needed ||
           pt_json_push(list, extension("transpose", object_of("order", pt_json_from_shape(grid->ndim, order))));
}

static json_object *tile_codecs(const pt_node *array) {
    const pt_chain *chain = &array->chain;
    int64_t tile_size = pt_product(array->grid.ndim, array->grid.tile) * pt_type_size(array->type);
    bool big = chain->count > 0 && chain->steps[0].kind == PT_CODEC_SWAP;
    json_object *list = json_object_new_array();
    bool complete =
        push_transpose(list, &array->grid) &&
        pt_json_push(list, array->text_width == PT_ANY_WIDTH ? extension("vlen-utf8", json_object_new_object())
                                                             : bytes_codec(big));
    for (int i = big; complete && i < chain->count; i++)
        complete = pt_json_push(list, byte_codec(&chain->steps[i], tile_size));
    return if_complete(list, complete);
}

static json_object *index_codecs(void) {
    json_object *list = json_object_new_array();
    return if_complete(list, pt_json_push(list, bytes_codec(false)) && pt_json_push(list, named("crc32c")));
}

json_object *pt_zarr_shard_codecs(const pt_grid *grid, json_object *inner) {
    json_object *settings = object_of("chunk_shape", pt_json_from_shape(grid->ndim, grid->tile));
    bool complete = pt_json_put(settings, "codecs", inner) && pt_json_put(settings, "index_codecs", index_codecs()) &&
                    pt_json_put_text(settings, "index_location", "end");
    json_object *list = json_object_new_array();
    return if_complete(list, pt_json_push(list, extension("sharding_indexed", if_complete(settings, complete))));
}

bool pt_zarr_put_chunks(json_object *document, const pt_grid *grid, char separator) {
    int64_t chunk[PT_MAX_DIMS] = {0};
    for (int d = 0; d < grid->ndim; d++) chunk[d] = grid->tile[d] * grid->group[d];
    return pt_json_put(document, "chunk_grid",
                       extension("regular", object_of("chunk_shape", pt_json_from_shape(grid->ndim, chunk)))) &&
           pt_json_put(document, "chunk_key_encoding",
                       extension("default", object_of("separator", json_object_new_string_len(&separator, 1))));
}

static bool put_names(json_object *document, const pt_node *array) {
    bool any = false;
    for (int d = 0; d < array->grid.ndim; d++) any |= array->dimension_names[d] != NULL;
    if (!any) return true;
    json_object *list = json_object_new_array();
    bool complete = list;
    for (int d = 0; complete && d < array->grid.ndim; d++) {
        const char *name = array->dimension_names[d];
        complete = name ? pt_json_push(list, json_object_new_string(name)) : json_object_array_add(list, NULL) == 0;
    }
    return pt_json_put(document, "dimension_names", if_complete(list, complete));
}

static json_object *new_document(const char *node_type) {
    json_object *document = object_of("zarr_format", json_object_new_int(3));
    return if_complete(document, pt_json_put_text(document, "node_type", node_type));
}

json_object *pt_zarr_new_group(void) {
    return new_document("group");
}

static json_object *data_type(const pt_node *array) {
    if (array->text_width <= 0) return json_object_new_string(pt_cell_name(array).text);
    return extension("null_terminated_bytes", object_of("length_bytes", json_object_new_int64(array->text_width)));
}

static json_object *new_array(const pt_node *array, bool sharded) {
    json_object *document = new_document("array");
    bool complete =
        pt_json_put(document, "shape", pt_json_from_shape(array->grid.ndim, array->grid.shape)) &&
        pt_json_put(document, "data_type", data_type(array)) && pt_zarr_put_chunks(document, &array->grid, '/') &&
        pt_json_put(document, "fill_value",
                    array->text_width ? json_object_new_string("") : pt_zarr_fill_json(array)) &&
        pt_json_put(document, "codecs",
                    sharded ? pt_zarr_shard_codecs(&array->grid, tile_codecs(array)) : tile_codecs(array)) &&
        put_names(document, array);
    return if_complete(document, complete);
}

static bool choose_fill(pt_node *array, const pt_value *fill, pt_error *err) {
    array->fill = fill ? *fill : (pt_value){0};
    if (fill || pt_type_is_whole(array->type)) return true;
    const double nan[] = {NAN, NAN};
    return pt_convert(array->fill.bytes, array->type, nan, pt_type_kind(array->type) == 'c' ? PT_C128 : PT_F64, 1, err);
}

static bool lay_out(pt_node *array, int cell_size, const pt_options *options, const pt_tiling_hint *hint,
                    pt_error *err) {
    pt_grid given = array->grid;
    pt_grid_init(&array->grid, given.ndim, given.shape);
    if (!pt_tiling_choose(&array->grid, cell_size, options, hint, err) ||
        !pt_chain_from_options(&array->chain, array->type, options, err))
        return false;
    pt_zarr_node *zarr = array->native;
    /* zarr-python cannot read a sharded scalar. */
    bool sharded = options->shard.count != PT_NONE && given.ndim > 0;
    *zarr = (pt_zarr_node){new_array(array, sharded), .prefixed = true, .separator = '/', .index_checksum = sharded};
    for (int d = 0; d < given.ndim; d++) zarr->index_order[d] = d;
    array->index_size = sharded ? pt_zarr_index_size(array) : 0;
    return zarr->document || pt_fail_memory(err);
}

static bool lay_out_column(pt_node *array, const pt_options *options, const pt_tiling_hint *hint, pt_error *err) {
    pt_options unshuffled = *options;
    unshuffled.shuffle = PT_SHUFFLE_NONE;
    /* The size is a guess, by which no tile that was asked for is refused. */
    int64_t most = options->tile.count == 1 ? PT_MAX_TILE_BYTES / *options->tile.at : PT_MIB;
    return lay_out(array, (int)pt_max(1, pt_min(hint->string_size, pt_min(most, PT_MIB))), &unshuffled, hint, err);
}

static bool lay_out_text(pt_node *array, pt_error *err) {
    for (int d = 0; d < array->grid.ndim; d++) array->grid.tile[d] = pt_max(1, array->grid.shape[d]);
    array->chain = (pt_chain){2, {{PT_CODEC_ZSTD, .level = 3}, {.kind = PT_CODEC_CRC32C}}};
    pt_zarr_node *zarr = array->native;
    *zarr = (pt_zarr_node){new_array(array, false), .prefixed = true, .separator = '/',
                           .text_size = pt_max(0, array->text_width)};
    return zarr->document || pt_fail_memory(err);
}

static bool is_utf8(const char *text) {
    return !text || pt_is_utf8(text, (int64_t)strlen(text));
}

static bool check_names(const pt_node *node, pt_error *err) {
    const char *slash = strrchr(node->path, '/'), *name = slash ? slash + 1 : node->path;
    if (!pt_path_check(node->path, err)) return false;
    /* zarr-python takes a backslash for a slash. */
    if (!strcmp(name, PT_ZARR_DOCUMENT) || strchr(name, '\\') || (*name && !name[strspn(name, ".")]))
        return pt_fail(err, PT_E_ARGUMENT, "Zarr does not allow the name '%s'", name);
    bool valid = is_utf8(name);
    for (int d = 0; d < PT_MAX_DIMS; d++) valid = valid && is_utf8(node->dimension_names[d]);
    return valid || pt_fail(err, PT_E_ARGUMENT, "Zarr needs the names of arrays, groups and dimensions in UTF-8");
}

static bool check_parent(const pt_catalog *catalog, const pt_node *node, pt_error *err) {
    if (!*node->path) return true;
    pt_zarr_path path = pt_zarr_parent(node->path);
    const pt_node *parent = pt_catalog_find(catalog, path.text);
    if (!parent) return pt_fail(err, PT_E_NOT_FOUND, "there is no group '%s'", path.text);
    if (parent->is_array)
        return pt_fail(err, PT_E_ARGUMENT, "'%s' cannot lie inside an array; only groups hold others", node->path);
    if (parent->unwritable) *err = *parent->unwritable;
    return !parent->unwritable;
}

/* Finds an attribute that cannot be stored now, and not at the commit. */
static bool check_attributes(const pt_node *node, pt_error *err) {
    json_object *trial = json_object_new_object();
    bool ok = trial ? pt_zarr_write_attributes(node, false, trial, err) : pt_fail_memory(err);
    json_object_put(trial);
    return ok;
}

bool pt_zarr_define(pt_catalog *catalog, pt_node *node, const pt_value *fill, const pt_options *options,
                    const pt_tiling_hint *hint, pt_error *err) {
    if (!check_names(node, err) || !check_parent(catalog, node, err) || !check_attributes(node, err) ||
        !pt_zarr_attach(node, NULL, err))
        return false;
    catalog->flavour = "zarr 3";
    node->dirty = true;
    if (!node->text_width)
        return !node->is_array ||
               (choose_fill(node, fill, err) && lay_out(node, pt_type_size(node->type), options, hint, err));
    bool ok = hint->string_size ? lay_out_column(node, options, hint, err) : lay_out_text(node, err);
    if (ok) pt_zarr_offer_column(node);
    return ok;
}
