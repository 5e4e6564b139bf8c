/* For MPI programs that say which ranges they expect, in the file `expected.RANK`, and what they
 * computed, in `results.RANK`. They run on two ranks. */
#ifndef EXPECT_H
#define EXPECT_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define NONE (-1)
/* Makes the call MPI_name, whose payload should be `bytes`, and keeps its code. */
#define CALL(bytes, name, ...) (expect(#name, bytes), result(MPI_##name(__VA_ARGS__)))

static int rank, other;
static FILE *expected, *results;

static void expect(const char *name, long bytes) { fprintf(expected, "MPI_%s %ld\n", name, bytes); }

static void result(long value) { fprintf(results, "%ld\n", value); }

static FILE *create(const char *stem) {
    char path[32];
    snprintf(path, sizeof path, "%s.%d", stem, rank);
    FILE *file = fopen(path, "w");
    if (!file) abort();
    return file;
}

static void begin(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    other = 1 - rank;
    expected = create("expected");
    results = create("results");
    expect("Init", NONE);
}

static int end(void) {
    expect("Finalize", NONE);
    return MPI_Finalize();
}

#endif
