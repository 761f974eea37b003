/* rename OLD NEW: unlike mv, it never falls back to copying. */
#include <stdio.h>

int main(int argc, char **argv)
{
    if (argc == 3 && rename(argv[1], argv[2]) == 0)
        return 0;
    perror("rename");
    return 1;
}
