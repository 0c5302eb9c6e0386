/* The argument names a set of kernels. Under callgrind each kernel is one dump. Otherwise the processor traps after
 * each instruction, which is slow but works for AVX-512 too, and the counts are printed. */
#include "measure.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <valgrind/callgrind.h>

const pt_kernels *kernels;
int kernels_index;
bool stepping;
pt_error error;

static char name[100];
static bool warm;
static volatile sig_atomic_t steps;
static uint64_t seed;

/* The real one starts over where the system's clock ticks between two of its steps. */
int clock_gettime(clockid_t clock, struct timespec *time) {
    (void)clock;
    *time = (struct timespec){0};
    return 0;
}

static void count_step(int signal) {
    (void)signal;
    steps++;
}

static void turn_trap_flag(void) {
#ifdef __x86_64__
    enum { TRAP_FLAG = 0x100 };
    if (warm && stepping) __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() ^ TRAP_FLAG);
#endif
}

void start_counting(const char *name_format, ...) {
    va_list arguments;
    va_start(arguments, name_format);
    vsnprintf(name, sizeof name, name_format, arguments);
    va_end(arguments);
    steps = 0;
    CALLGRIND_ZERO_STATS;
    turn_trap_flag();
}

void stop_counting(void) {
    turn_trap_flag();
    if (warm) CALLGRIND_DUMP_STATS_AT(name);
}

void verdict(bool right) {
    if (warm) printf("%s\t%d\t%s\n", name, steps, right ? "right" : "wrong");
}

void require(bool ok) {
    if (ok) return;
    fprintf(stderr, "An input could not be made: %s\n", error.text);
    exit(EXIT_FAILURE);
}

int64_t draw(int64_t bound) {
    seed = seed * 6364136223846793005U + 1;
    return (int64_t)(seed >> 33) % bound;
}

int main(int argc, char **argv) {
    _Alignas(4096) volatile char anchor = 0; /* memcpy takes other steps where the stack lies elsewhere */
    if (argc != 2) return EXIT_FAILURE;
    while ((kernels = pt_kernels_at(kernels_index)) && strcmp(kernels->name, argv[1]) != 0) kernels_index++;
    if (!kernels) return EXIT_SUCCESS;
    stepping = !RUNNING_ON_VALGRIND;
    signal(SIGTRAP, count_step);
    run_family();
    warm = true;
    seed = 0;
    run_family();
    (void)anchor;
    return EXIT_SUCCESS;
}
