/* crowd COUNT EVERY: COUNT sleeping processes, of which every EVERY-th changes its size each second. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int count = atoi(argv[1]), every = atoi(argv[2]);
    for (int i = 0; i < count; i++) {
        pid_t pid = fork();
        if (pid < 0) return 1;
        if (pid) continue;
        srand(i);
        while (every && i % every == 0) {
            size_t size = (1 + rand() % 256) << 12;
            void *pages = mmap(0, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
            sleep(1);
            munmap(pages, size);
        }
        pause();
    }
    puts("ready");
    fflush(stdout);
    pause();
}
