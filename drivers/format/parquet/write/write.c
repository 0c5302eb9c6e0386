#include <stdlib.h>

#include "drivers/format/parquet/write/internal.h"

static bool check_options(const pt_options *options, pt_error *err) {
    const char *unfit = options->shard.count != PT_AUTO       ? "shard"
                        : options->order.count != PT_AUTO     ? "order"
                        : options->keep_bits != PT_AUTO       ? "keep_bits"
                        : options->shuffle > PT_SHUFFLE_NONE  ? "shuffle"
                        : options->endian != PT_ENDIAN_LITTLE ? "endian"
                        : *options->fill                      ? "fill"
                                                              : NULL;
    if (unfit) return pt_fail(err, PT_E_UNSUPPORTED, "the option '%s' does not apply to a Parquet file", unfit);
    return options->tile.count <= 1 ||
           pt_fail(err, PT_E_ARGUMENT, "for a Parquet file, 'tile' is one number: the most rows of a row group");
}

static bool make_plan(const pt_table_design *design, pt_group_plan **out, int64_t *leaves, pt_coder_needs *needs,
                      pt_error *err) {
    pt_group_plan *plan = *out = calloc(1, sizeof *plan);
    if (!plan) return pt_fail_memory(err);
    const pt_options *options = design->options;
    plan->checksums = options->checksum != 0;
    needs->encode = pt_pqw_scratch_size();
    bool ok = check_options(options, err) && pt_pqw_choose_codec(plan, options->codec, needs, err) &&
              pt_pqw_plan_schema(plan, design->schema, err) &&
              (!design->models || pt_pqw_inherit(plan, design->models, err));
    *leaves = plan->leaves.count;
    return ok;
}

static void free_plan(pt_group_plan *plan) {
    if (!plan) return;
    pt_field_release(&plan->schema);
    pt_list_free(&plan->leaves);
    for (int64_t i = 0; i < plan->kept.count; i++) free(((char **)plan->kept.entries)[i]);
    pt_list_free(&plan->kept);
    json_object_put(plan->metadata);
    for (int64_t i = 0; i < plan->elements.count; i++) free((void *)pt_pqw_element_at(plan, i)->spelling.bytes);
    pt_list_free(&plan->elements);
    free(plan);
}

const pt_grouping pt_pq_grouping = {{(const uint8_t *)"PAR1", 4}, make_plan,     free_plan,    pt_pqw_cut,
                                    pt_pqw_chunk_bound,           pt_pqw_encode, pt_pqw_footer};

bool pt_pq_define(pt_catalog *catalog, pt_node *node, const pt_value *fill, const pt_options *options,
                  const pt_tiling_hint *hint, pt_error *err) {
    (void)fill, (void)options, (void)hint;
    catalog->flavour = "parquet";
    return (!node->is_array && !*node->path) ||
           pt_fail(err, PT_E_UNSUPPORTED,
                   "a Parquet file holds a table, not arrays or groups; pantile_table_append writes one");
}
