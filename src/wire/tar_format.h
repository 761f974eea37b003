/* tar_format.h: what the tar reader and writer share. Private to them. */
#pragma once

#include "wire/tar.h"

struct tar_header {
    char name[100], mode[8], uid[8], gid[8], size[12], mtime[12], checksum[8];
    char type;
    char link[100], magic[6], version[2], user[32], group[32], major[8], minor[8];
    char prefix[155], unused[12];
};
_Static_assert(sizeof(struct tar_header) == TAR_BLOCK, "a header is one block");

#define TAR_MAGIC "ustar"

enum {
    TAR_FLAG_OLD_FILE = '\0',
    TAR_FLAG_FILE = '0',
    TAR_FLAG_HARDLINK = '1',
    TAR_FLAG_SYMLINK = '2',
    TAR_FLAG_CHARACTER = '3',
    TAR_FLAG_BLOCK = '4',
    TAR_FLAG_DIRECTORY = '5',
    TAR_FLAG_FIFO = '6',
    TAR_FLAG_CONTIGUOUS = '7',
    TAR_FLAG_PAX = 'x',
    TAR_FLAG_PAX_GLOBAL = 'g',
    TAR_FLAG_GNU_LISTED_DIRECTORY = 'D',
    TAR_FLAG_GNU_LONG_LINK = 'K',
    TAR_FLAG_GNU_LONG_NAME = 'L',
    TAR_FLAG_GNU_CONTINUED = 'M',
    TAR_FLAG_GNU_SPARSE = 'S',
    TAR_FLAG_GNU_LABEL = 'V',
};

/* The sum of the header's bytes, with the checksum itself counted as spaces. */
static inline int64_t tar_checksum(const struct tar_header *header)
{
    const uint8_t *bytes = (const uint8_t *)header;
    int sum = 0;
    for (size_t i = 0; i < TAR_BLOCK; i++)
        sum += bytes[i];
    for (size_t i = 0; i < sizeof header->checksum; i++)
        sum += ' ' - (uint8_t)header->checksum[i];
    return sum;
}

static inline size_t tar_padding(uint64_t size)
{
    return (size_t)(-size % TAR_BLOCK);
}

/* Adds what an extended header (pax, or a GNU long name or link) says to *next. */
int tar_read_extended(char flag, struct slice text, struct tar_overrides *next, struct err *e);
