#include "drivers/format/json.h"
#include "mpi/api/upkeep.h"
#include "mpi/engine/requests.h"
#include "mpi/engine/tape.h"

typedef struct {
    const pantile_dataset *dataset;
    json_object *root;
} telling;

bool pt_check_versioned(const pantile_dataset *dataset, pt_error *err) {
    return dataset->format->layering ||
           pt_fail(err, PT_E_UNSUPPORTED, "%s keeps no history; a TileDB array does", dataset->store->name);
}

bool pt_read_history(const pantile_dataset *dataset, pt_source *source, json_object *commits, pt_error *err) {
    int64_t at = dataset->options.at == PT_AUTO ? PT_HUGE : dataset->options.at;
    return dataset->format->layering->history(source, at, commits, err);
}

static bool tell(void *owner, pt_source *source, pt_error *err) {
    const telling *self = owner;
    const pantile_dataset *dataset = self->dataset;
    if (!self->root || !pt_json_put(self->root, "uri", json_object_new_string(dataset->store->name)) ||
        !pt_json_put(self->root, "commits", json_object_new_array()))
        return pt_fail_memory(err);
    return dataset->aside || pt_read_history(dataset, source, pt_json_member(self->root, "commits"), err);
}

pantile_status pantile_history(pantile_dataset *dataset, const char **json) {
    if (!dataset) return pt_missing("dataset");
    PT_TRACE_CALL(dataset->context);
    pantile_context *context = dataset->context;
    pt_engine *engine = &context->engine;
    pt_error err;
    telling self = {dataset, json_object_new_object()};
    bool ok = pt_check_place(json, "text", &err) && pt_check_versioned(dataset, &err);
    ok = pt_settle(context, "history", ok, &(pt_argument){"dataset", (uint64_t)dataset->serial}, 1, NULL, 0, &err) &&
         ok && pt_brief_store(engine, dataset->store, &err) &&
         pt_read_on_all(engine, dataset->store, tell, &self, &err) &&
         pt_team_agree(&engine->team, pt_hand_out(context, pt_json_text(self.root, true), json, &err), &err);
    json_object_put(self.root);
    return pt_conclude(ok, &err);
}
