/* A serial program that uses MPI if a weak symbol says that it is there. */
#include <stdio.h>

__attribute__((weak)) int MPI_Init(int *count, char ***arguments);

int main(void) {
    puts(MPI_Init && MPI_Init(NULL, NULL) == 0 ? "parallel" : "serial");
    return 0;
}
