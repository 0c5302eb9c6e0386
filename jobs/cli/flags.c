/* The flags: the command's own, and one for each of the library's options. */
#include <string.h>

#include "cli.h"

const char common_flags[] =
    "compute-threads io-threads requests memory exchange simd stats progress help consolidated summaries concat "
    "endpoint region profile credentials key-file instance-endpoint ca-file deadline hedge trace trace-memory";

static const struct {
    const char *name, *values, *help;
} own_flags[] = {
    {"var", "NAME",
     "The array, where the dataset has several; info, dump, reduce, copy and strings take more than one"},
    {"select", "0:10,:,5", "Part of the array, by NumPy's rules"},
    {"where", "'value > 0 and land == 1'", "Only these cells: others read as the fill value, and are not reduced"},
    {"output", "DST", "Store the result, with its coordinates, and do not print it"},
    {"overwrite", NULL, "Replace DST, if that is a dataset"},
    {"update", NULL, "Write SRC into the --select region of an existing DST"},
    {"append", NULL, "Add SRC's steps to DST in one commit, and create DST where it is absent"},
    {"skip-unsupported", NULL, "Leave out arrays that Pantile cannot read, and say which"},
    {"source-options", "'KEY=VALUE ...'", "Options for the source alone, such as its own endpoint or credentials"},
    {"delimiter", "TEXT", "What strings are split at"},
    {"pattern", "TEXT", "What is counted or replaced"},
    {"replacement", "TEXT", "What takes the place of each match"},
    {"json", NULL, "Print JSON"},
    {"repeat", "N", "Timed runs (default: 3)"},
    {"shape", "N,N,...", "Of the generated field, in cells"},
    {"type", "float32|float64", "Of the generated field (default: float32)"},
    {"blocks", NULL, "Give each rank a block that is near to a cube, and not a slab"},
    {"cold", NULL, "Drop the source's files from each node's page cache before each run"},
    {"discard", NULL, "Stream the tiles, and keep none"},
    {"stats", "FILE", "Write each rank's statistics as JSON; - shows a table on standard error"},
    {"progress", NULL, "Show a progress bar even where standard error is no terminal, as under mpirun"},
    {"help", NULL, "Show this"},
};

const char *flag_name_at(int index, char name[32]) {
    const char *key =
        index < COUNT(own_flags) ? own_flags[index].name : pantile_option(index - COUNT(own_flags), "key");
    if (!key) return NULL;
    snprintf(name, 32, "%s", key);
    for (char *mark = strchr(name, '_'); mark; mark = strchr(mark, '_')) *mark = '-';
    return name;
}

static flag_kind option_kind(int32_t option) {
    const char *calls = pantile_option(option, "calls"), *values = pantile_option(option, "values");
    /* What describes a new array goes to that alone, and not to the arrays that are read. */
    const char *library_call = strstr(calls, "define")          ? "define"
                               : strstr(calls, "strings")       ? "strings"
                               : strstr(calls, "vacuum")        ? "vacuum"
                               : strstr(calls, "init")          ? "init"
                               : strstr(calls, "open") == calls ? "open"
                                                                : "reduce";
    bool only_turns_on = !strcmp(values, "on|off") && !strcmp(pantile_option(option, "default"), "off");
    return (flag_kind){only_turns_on ? NULL : values, pantile_option(option, "help"),
                       only_turns_on ? "" : pantile_option(option, "default"), library_call};
}

bool find_flag(const char *name, flag_kind *kind) {
    char candidate[32];
    for (int i = 0; flag_name_at(i, candidate); i++) {
        if (strcmp(candidate, name) != 0) continue;
        *kind = i < COUNT(own_flags) ? (flag_kind){own_flags[i].values, own_flags[i].help, "", NULL}
                                     : option_kind(i - COUNT(own_flags));
        return true;
    }
    return false;
}
