/* sample_tree.h: shell text for the tests that exchange trees with other programs. */
#pragma once

/* Makes the directory `in`, with awkward names, modes and sizes. */
#define MAKE_SAMPLE_TREE                                                                           \
    "mkdir in; cd in; long=$(printf %0120d 7); mkdir -p empty ro/sub $long/$long\n"                \
    "echo a > \"$(printf 'new\\nline')\"; echo b > ./-dash; echo c > '100% \xf0\x9f\x90\x87'\n"    \
    "echo d > 'bad\xff'; echo e > $long/$long/\xc3\xa9; echo f > $long/'\xfe'; : > zero\n"         \
    "head -c 512 /dev/urandom > block; head -c 200001 /dev/urandom > ro/sub/large\n"               \
    "echo g > run; chmod 751 run; ln -s /etc/hostname absolute; ln -s ../$long/x dangling\n"       \
    "ln -s ro to-directory; chmod 444 ro/sub/large; chmod 555 ro/sub ro\n"                         \
    "find . -exec touch -h -d @1234567890 {} +; cd ..\n"

/* Defines `same A B`, which compares names, types, content, modes and times. */
#define DEFINE_SAME                                                                                \
    "describe() { find $1 -mindepth 1 -printf '%P %y %m %l %Ts\\n' | LC_ALL=C sort; }\n"           \
    "same() { diff -r --no-dereference $1 $2; describe $1 > a; describe $2 | diff -a a -; }\n"
