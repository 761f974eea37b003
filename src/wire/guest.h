/* guest.h: what the host asks of the guest, PID 1 of every box. frame.h carries it.
 *
 * Each operation is one stream; the comments give its OPEN fields, then what comes back. Any CLOSE
 * may carry an error instead. Flags are numbers, true when not 0. Times are milliseconds. A path
 * that is not absolute starts from the box's working directory. File operations also take USER,
 * and run with that user's rights. Boxes outlive upgrades, so numbers here are never reused. */
#pragma once

enum {
    GUEST_PROTOCOL = 1,
    GUEST_CONTROL_FD = 3, /* where a tier that has descriptors puts the two channels */
    GUEST_DOOR_FD = 4,
    GUEST_UID = 1000, /* the ordinary user, and its group */
    GUEST_NONCE_SIZE = 16,
    GUEST_MAX_RUNNING = 256,             /* commands at once */
    GUEST_KEPT_OUTPUT = 4 * 1024 * 1024, /* for each of a command's stdout and stderr */
    GUEST_KILL_GRACE_MS = 1000,          /* between TERM and KILL at a timeout */
    GUEST_READER_GRACE_MS = 30000,
    GUEST_MAX_XATTRS = 4096, /* bytes, in one entry */
    GUEST_SUMMED_OUTPUT = 256 * 1024,
    GUEST_USUAL_LISTING = 256, /* files and directories */
    GUEST_MAX_LISTING = 50000,
    GUEST_REPORT_FILES = 100,
    GUEST_REPORT_BYTES = 12 * 1024,
};

/* Read-only in every box: the guest itself, and bin/sudo, a link to it. */
#define GUEST_RUNTIME_DIR "/.hutch"
#define GUEST_PROJECT_DIR "/workspace"

enum guest_op {
    /* PROCESS, then ARG... or COMMAND [SHELL]; [USER CWD ENV... TIMEOUT STDIN LOSSLESS ROWS COLS].
     * REPLY {PID TREE_PID} once it has started, CLOSE {exit} when it has ended. CANCEL leaves it
     * running. A program that cannot be executed is a process that says why and exits with 126 or
     * 127. exit: EXIT_CODE or SIGNAL; TIMED_OUT DURATION PEAK_MEMORY STDOUT_AT STDERR_AT (the
     * offsets at which its output ends) SHELL_RESTARTED DENIAL... STDOUT_SUM STDERR_SUM. With
     * RECORD_USUAL, RECORD_CHANGES... or RECORD_READS..., exit may have CHANGED_FILES and
     * READ_FILES. */
    GUEST_START = 1,
    /* PROCESS. CLOSE {exit}, as above. */
    GUEST_WAIT,
    /* PROCESS [STDOUT_AT STDERR_AT FOLLOW END]. Without an offset, from the oldest byte kept or,
     * with END, from the next one. One that is no longer kept is ERR_OFFSET_EXPIRED. REPLY
     * {STDOUT_AT STDERR_AT}, the starting offsets, then gapless DATA in the two output lanes. CLOSE
     * after all that was there at OPEN or, with FOLLOW, after at least all up to the exit. While
     * one is open, unsent output is never dropped: the process waits. */
    GUEST_OUTPUT,
    /* PROCESS [OFFSET END]. DATA, EOF; CLOSE {OFFSET} when all is written. OFFSET counts stdin from
     * its start: bytes already written are skipped, so a retry is safe, and a gap is ERR_CONFLICT,
     * as is a stdin that is closed or has lost its reader. END closes stdin afterwards. */
    GUEST_INPUT,
    /* PROCESS SIGNAL [RECURSIVE]. To its process group, or to every descendant. CLOSE; for a
     * recursive KILL, only when they are all gone. */
    GUEST_SIGNAL,
    /* PROCESS ROWS COLS. CLOSE. */
    GUEST_RESIZE,
    /* Kills every process but the guest. CLOSE when they are gone and their exits are sent. */
    GUEST_STOP_ALL,

    /* PATH [OFFSET]. REPLY {entry}, DATA, CLOSE. Regular files only; follows links.
     * entry: MODE (with the type bits) SIZE MTIME UID GID [TARGET]; and, for any request with
     * DETAILS, [OWNER GROUP TARGET_MODE XATTR...]. */
    GUEST_READ = 32,
    /* PATH [MODE XATTR...]. DATA, EOF; CLOSE {entry}. Makes the parents, follows links, keeps the
     * old mode unless told, and replaces the file in one step, only at EOF. */
    GUEST_WRITE,
    /* PATH [FOLLOW]. CLOSE {entry}. */
    GUEST_STAT,
    /* PATH LIMIT [AFTER]. One DATA message {NAME entry} for each of the first LIMIT names that sort
     * after AFTER bytewise; CLOSE {MORE}. */
    GUEST_LIST,
    /* PATH [MODE]. With its parents. CLOSE {entry}. */
    GUEST_MKDIR,
    /* PATH TARGET. Makes the target's parents. CLOSE. */
    GUEST_MOVE,
    /* PATH [RECURSIVE]. CLOSE. */
    GUEST_REMOVE,
    /* PATH, a directory; [UNLOCK]. REPLY, its contents as a tar archive in DATA, CLOSE {SIZE}: the
     * number of entries in the archive. With UNLOCK, what the user owns but may not read is made
     * readable first, the directory itself included. */
    GUEST_PACK,
    /* PATH, a directory that is made if missing. A tar archive in DATA, EOF; CLOSE. */
    GUEST_UNPACK,
    /* PATH [RECURSIVE]. REPLY when watching, then one DATA message {CHANGE NAME} for each change,
     * NAME being relative to PATH. With DETAILS it also has the entry, if that is still there, and
     * a WRITE shows as what it stands for. CLOSE when PATH is gone. */
    GUEST_WATCH,
    /* PATH MODE. DATA, EOF; CLOSE. Like WRITE, for hutch's own files: it takes no USER, and may
     * write where the box's users may not. It follows no link and enters no mount. A PATH that ends
     * in a slash is a directory to make, and takes a MODE only if that lets everyone write. It also
     * takes [PLACING OFFSET IF_PRESENT IN_HOME]. */
    GUEST_PLACE,
    /* As UNPACK, but what the directory held is removed first. */
    GUEST_FILL,
    /* PATH, a project's directory; [UNLOCK LIMIT], the most bytes of content. A manifest in DATA,
     * EOF. Then how the directory differs from that, as the archive of tree/project/archive.h in
     * DATA; CLOSE {SIZE COMMITS DIGEST}: how many files differ, whether HEAD has moved, and a name
     * for just these differences. */
    GUEST_CHANGES,

    /* [AS_BUILT]. Gives the box's user an account, a home and the working directories, and the
     * resolver its settings, where an image lacks them. CLOSE {[WARNING]}. */
    GUEST_SETTLE = 56,
};

/* What PLACE does with the data. wire/own_files.h says how hutch's part of a file is marked. */
enum guest_placing {
    GUEST_PLACE_WHOLE,
    /* As hutch's part of the file, which may be behind links within /etc. The first OFFSET bytes
     * are only for a file that has nothing else. */
    GUEST_PLACE_PART,
    GUEST_PLACE_APT_SOURCES, /* the caller's, to be fitted to the image's own */
};

enum guest_lane { GUEST_LANE_STDOUT, GUEST_LANE_STDERR };

enum guest_change {
    GUEST_CREATED = 1,
    GUEST_MODIFIED,
    GUEST_REMOVED,
    GUEST_OVERFLOWED, /* changes were missed */
    GUEST_MOVED_AWAY, /* with DETAILS; otherwise it is REMOVED */
    GUEST_TOUCHED,    /* with DETAILS, for its mode, owner or times; otherwise it is MODIFIED */
};

enum guest_field {
    /* HELLO. The guest answers with the first two, in this order. It takes the settings from the
     * first HELLO alone, or from one with ANEW. */
    GF_NONCE = 1,
    GF_PROTOCOL,
    GF_ALLOW_ROOT,    /* sudo and other users than GUEST_UID are permitted */
    GF_MAX_PROCESSES, /* RLIMIT_NPROC for commands */
    GF_OUTPUT_BUDGET, /* bytes for all kept output; the oldest finished commands' goes first */
    GF_ENV,           /* NAME=VALUE, repeated, later ones winning; in HELLO, for every command */
    GF_CWD,           /* in HELLO, the box's working directory */

    GF_PROCESS = 16, /* a number that the host chooses */
    GF_ARG,
    GF_COMMAND, /* shell text */
    GF_SHELL,   /* names the persistent shell that COMMAND runs in */
    GF_USER,    /* a name, a uid, or uid:gid */
    GF_TIMEOUT,
    GF_STDIN,    /* keep stdin open; a terminal's always is */
    GF_LOSSLESS, /* wait GUEST_READER_GRACE_MS for a reader, or its return, before dropping */
    GF_ROWS,     /* with GF_COLS: run on a new terminal, whose output is stdout */
    GF_COLS,
    GF_PID,
    GF_EXIT_CODE,
    GF_SIGNAL,
    GF_TIMED_OUT,
    GF_DURATION,
    GF_PEAK_MEMORY,
    GF_SHELL_RESTARTED, /* the shell's state from this command was lost; the earlier one stands */
    GF_STDOUT_AT,
    GF_STDERR_AT,
    GF_FOLLOW,
    GF_OFFSET,
    GF_END,
    GF_RECURSIVE,
    GF_TREE_PID,   /* the guest's child from which all of a command's processes descend, or 0 */
    GF_DENIAL,     /* a DF_DENIAL of door.h that the command caused, as the gate sent it */
    GF_FRESH,      /* forget the state of the persistent shell first */
    GF_STDOUT_SUM, /* a checksum of the start of the output */
    GF_STDERR_SUM,
    GF_RECORD_USUAL,   /* changes in the working directory and /out, until those grow large */
    GF_RECORD_CHANGES, /* a path */
    GF_RECORD_READS,
    GF_CHANGED_FILES, /* a message {FILE... MORE INCOMPLETE}, where MORE counts those left out */
    GF_READ_FILES,
    GF_FILE, /* a message {CHANGE NAME} */
    GF_INCOMPLETE,

    GF_PATH = 64,
    GF_TARGET,
    GF_NAME,
    GF_MODE,
    GF_SIZE,
    GF_MTIME,
    GF_UID,
    GF_GID,
    GF_LIMIT,
    GF_AFTER,
    GF_MORE,
    GF_CHANGE,
    GF_UNLOCK,
    GF_COMMITS,
    GF_DIGEST,
    GF_DETAILS,
    GF_OWNER, /* the names of UID and GID */
    GF_GROUP,
    GF_TARGET_MODE, /* of what a link leads to */
    GF_XATTR,       /* NAME=VALUE, where NAME lacks its "user." */

    GF_PLACING = 112,
    GF_IF_PRESENT, /* only a file that is there already is replaced */
    GF_IN_HOME,    /* the box's user's home stands in for /home/user */
    GF_AS_BUILT,   /* add no account, and change no owner */
    GF_WARNING,
    GF_IMAGE_USER, /* in HELLO: the image's USER, for each request that names none */
    GF_USER_ENV,   /* in HELLO: like ENV, for those of its variables that describe that user */
    /* In HELLO, to a guest that was restored from a snapshot: the settings replace those that it
     * has. Its commands run on, but it forgets all their numbers, apart from those in KEEP. */
    GF_ANEW,
    /* Repeated, with ANEW: a message {PROCESS TARGET DURATION TIMEOUT}, a command's old and new
     * numbers and how long it has run. The answer has {PROCESS PID [TREE_PID]} for each that the
     * guest knows, by its new number. */
    GF_KEEP,
    GF_RESTORABLE, /* in HELLO: the box may be saved, and so ANEW may come */
    GF_AT_HOME,    /* in HELLO: GUEST_UID and /home/user take the place of the image's choices */
};
