/* Files of credentials, and the replies of servers of tokens. The parts are a line with the cloud and the options,
 * AWS's two files, Google's file, and the replies, each after a line with its status. No request is made. */
#include "drivers/store/credentials/credentials.h"

#include "tests/fuzz/target.h"

static pt_bytes rest;

static bool answer(pt_token_client *client, pt_token_call *call, pt_error *err) {
    (void)client;
    pt_bytes part;
    if (!fuzz_next_part(&rest, &part)) return pt_fail(err, PT_E_IO, "no reply");
    call->status = strtol(fuzz_take_line(&part), NULL, 10);
    call->reply = strndup((const char *)part.bytes, (size_t)part.size);
    return true;
}

static bool fits_a_header(const char *text) {
    return !strpbrk(text, "\r\n");
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const char *const files[] = {"AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE",
                                        "GOOGLE_APPLICATION_CREDENTIALS"};
    pt_bytes part;
    pt_options options;
    pt_error err;
    rest = (pt_bytes){bytes, (int64_t)size};
    if (!fuzz_next_part(&rest, &part)) return 0;
    const char *choices = fuzz_take_line(&part);
    pt_cloud cloud = strstr(choices, "google") ? PT_CLOUD_GOOGLE : PT_CLOUD_AWS;
    pt_options_default(&options);
    options.credentials = strstr(choices, "instance") ? PT_CREDENTIALS_INSTANCE : PT_CREDENTIALS_AUTO;
    fuzz_clear_folder();
    static bool is_set_up;
    fuzz_require(is_set_up || (clearenv() == 0 && setenv("HOME", ".", 1) == 0));
    for (int i = 0; i < PT_COUNT(files); i++) {
        fuzz_require(is_set_up || setenv(files[i], files[i], 1) == 0);
        if (fuzz_next_part(&rest, &part)) fuzz_save(files[i], part);
    }
    is_set_up = true;
    pt_site site;
    pt_credential found;
    if (!pt_site_find(cloud, &options, &site, &err) ||
        !pt_credential_obtain(cloud, &options, &(pt_token_client){answer}, &found, &err))
        return 0;
    fuzz_require(fits_a_header(site.region) && fits_a_header(site.endpoint) && fits_a_header(found.id) &&
                 fits_a_header(found.token));
    fuzz_accepted++;
    return 0;
}
