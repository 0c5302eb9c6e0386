#include <string.h>

#include "cli.h"

void print_overview(FILE *out) {
    fputs("Pantile reads, writes and reduces compressed arrays. It runs alone or under mpirun.\n\n"
          "Usage: pantile COMMAND ... [FLAGS]\n\n",
          out);
    for (int i = 0; command_at(i); i++) fprintf(out, "  %-18s%s\n", command_at(i)->name, command_at(i)->summary);
    fputs("\nExamples:\n"
          "  pantile copy field.npy field.zarr\n"
          "  pantile info field.zarr\n"
          "  mpirun -np 4 pantile reduce mean field.zarr --axis 0 --output mean.zarr\n\n"
          "`pantile COMMAND --help` has each one's flags, and `pantile --version` the version.\n",
          out);
}

/* Flags that mean something else to one command. */
static const struct {
    const char *command, *flag, *values, *help;
} rewordings[] = {
    {"copy", "axis", "NAME", "For --append: the dimension of steps, where that is not plain"},
    {"copy", "raw", NULL, "Update or append even where packing, missing values or units differ"},
    {"copy", "steps-per-shard", "N", "For --append: steps in a shard of a new DST"},
    {"consolidate", "var", "NAME", "This array alone"},
    {"consolidate", "shard", "N,N,...", "Shape of a new shard, in cells"},
    {"consolidate", "steps-per-shard", "N", "Length of a new shard along the first axis"},
    {"strings count", "delimiter", "TEXT", "The same as --pattern"},
    {"strings replace", "delimiter", "TEXT", "The same as --pattern"},
    {"rewind", "var", "GROUP", "This group alone, with those below it"},
    {"rewind", "axis", "NAME", "The dimension of steps, where that is not plain"},
};

static void reword(const command *chosen, const char *name, flag_kind *kind) {
    for (int i = 0; i < COUNT(rewordings); i++)
        if (!strcmp(rewordings[i].command, chosen->name) && !strcmp(rewordings[i].flag, name))
            *kind = (flag_kind){rewordings[i].values, rewordings[i].help, .initial = ""};
}

static void print_flags(const command *chosen, const char *title, const char *names) {
    printf("\n%s:\n", title);
    char name[32];
    flag_kind kind;
    for (int i = 0; flag_name_at(i, name); i++) {
        if (!has_word(names, name) || !find_flag(name, &kind)) continue;
        reword(chosen, name, &kind);
        int width = printf("  --%s %s", name, kind.values ? kind.values : "");
        if (width >= 28) width = printf("\n") - 1;
        printf("%*s%s", 28 - width, "", kind.help);
        if (*kind.initial && strcmp(kind.initial, "auto") != 0) printf(" (default: %s)", kind.initial);
        putchar('\n');
    }
}

void print_help(const command *chosen) {
    printf("Usage: pantile %s %s [FLAGS]\n\n%s.\n%s\nExamples:\n", chosen->name, chosen->operands, chosen->summary,
           chosen->details);
    for (const char *line = chosen->examples; *line; line += strcspn(line, "\n") + 1)
        printf("  %.*s\n", (int)strcspn(line, "\n"), line);
    print_flags(chosen, "Flags", chosen->flags);
    print_flags(chosen, "Flags of all commands", common_flags);
}
