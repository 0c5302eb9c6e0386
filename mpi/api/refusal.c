/* Errors that a binding finds on one rank, and that all ranks must learn of. */
#include "mpi/api/handles.h"

pantile_status pantile_refuse(pantile_context *context, pantile_status status, const char *message) {
    pt_error err;
    pt_error_set(&err, (pt_status)status, "%s", message ? message : "the call was refused");
    if (context && status != PANTILE_OK) context->refusal = err;
    return pt_conclude(status == PANTILE_OK, &err);
}

pantile_status pantile_agree(pantile_context *context, const char *point) {
    if (!context) return pt_missing("context");
    pt_error err;
    pt_argument argument = {"the call", pt_digest_text(0, point)};
    return pt_conclude(pt_settle(context, "agree", true, &argument, 1, NULL, 0, &err), &err);
}

bool pt_check_refusal(pantile_context *context, pt_error *err) {
    if (context->refusal.status == PT_OK) return true;
    *err = context->refusal;
    context->refusal.status = PT_OK;
    return false;
}
