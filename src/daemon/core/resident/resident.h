/* resident.h: a Python program that stays in a box and answers questions. Its source is in
 * src/residents, where resident.py is the other end of this.
 *
 * It is an ordinary command, known by its tag, so it outlives the daemon and comes along in a fork
 * that keeps processes. A question is a line on its stdin: an id, a space and a JSON object. The id
 * alone withdraws it. Answers are such lines on stdout, in any order, and are hostile.
 *
 * Status 0 is an end that was asked for. Before the first answer, any other but RESIDENT_CRASHED
 * means that the box lacks something, and the end of stderr says what. */
#pragma once

#include "daemon/core/box.h"

enum { RESIDENT_MAX_QUESTIONS = 32, RESIDENT_MAX_ANSWER = 12 * 1024 * 1024, RESIDENT_CRASHED = 70 };

struct resident_module {
    const char *name, *source;
};

struct resident_program {
    const char *name;   /* such as "browser", for its tag and for messages */
    const char *remedy; /* for a box in which it cannot start */
    /* Loaded in this order, after `resident`; the last one's main() is called. Ends with zeros. */
    const struct resident_module *modules;
};

enum question_kind {
    QUESTION_ACTS,  /* starts the program if need be, and kills one that does not answer */
    QUESTION_LOOKS, /* does neither */
};

/* The asker reads the first three members. */
struct question {
    enum {
        QUESTION_WAITING,
        QUESTION_ANSWERED,
        /* The program has ended, perhaps since the last question, or was not running. An end is
         * told to one that acts, and the next starts it again. */
        QUESTION_LOST,
        QUESTION_FAILED,
    } state;
    json_t *answer;     /* an object */
    struct err failure; /* if it was lost or failed */

    TAILQ_ENTRY(question) link;
    struct resident *resident; /* NULL once it is over */
    struct task *owner;
    enum question_kind kind;
    char id[17];
    int64_t due; /* on the steady clock */
};

bool resident_runs(const struct box *box, const struct resident_program *program);
/* Fails for a resident, whose stdin and stdout would be a way round its rules and its record. */
int resident_check_pipes(const struct process *p, struct err *e);
/* What is stored so far is committed first. Its owner is woken when it no longer waits. */
struct question *resident_ask(struct box *box, const struct resident_program *program,
                              const json_t *request, enum question_kind kind, int64_t patience,
                              struct task *owner, struct err *e);
/* So that an end which has not been told yet never is. */
void resident_forget_loss(struct box *box, const struct resident_program *program);
/* Withdraws it if it still waits. Takes a struct question, or NULL. */
void question_release(void *question);

/* launch.c, for resident.c. */
struct process *resident_launch(struct box *box, const struct resident_program *program,
                                struct err *e);
/* Lent; NULL if none runs. */
struct process *resident_find_process(const struct box *box,
                                      const struct resident_program *program);
