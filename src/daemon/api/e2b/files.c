/* The service filesystem.Filesystem, but for watching; and downloads. */
#include "daemon/api/e2b/envd.h"

#include "base/mem.h"
#include "wire/url.h"

#include <string.h>

enum { MOST_LISTED = 50000, LARGEST_LISTING = 32 * 1024 * 1024 };

static int ask(struct exchange *x, const char *method, const char *route, const char *path,
               json_t *more, struct err *e)
{
    return job_ask(
        x, (struct call_request){method, route, .query = envd_file_query(job_of(x), path, more)},
        e);
}

static int reply_with_entry(struct exchange *x, const char *path, struct err *e)
{
    int outcome = ask(x, "GET", E2B_FILES "/stat", path, json_pack("{s:b}", "details", true), e);
    if (outcome <= 0)
        return outcome;
    return exchange_reply(x, 200,
                          json_pack("{s:o}", "entry", envd_describe_entry(path, job_of(x)->reply)));
}

/* A step: 1 with the request's only member, as an absolute path, in x->name. */
static int await_path(struct exchange *x, struct err *e)
{
    int status = envd_await_sandbox(x, e);
    if (status <= 0 || x->name)
        return status;
    struct fields f = fields_of(x->json, "", "path", e);
    x->name = envd_read_path(job_of(x), &f, "path");
    return fields_finish(&f) < 0 ? -1 : 1;
}

static int stat_file(struct exchange *x, struct err *e)
{
    int status = await_path(x, e);
    if (status > 0)
        status = reply_with_entry(x, x->name, e);
    if (status < 0 && e->kind == &ERR_NOT_FILE) /* a file is where a directory would have to be */
        e->kind = &ERR_NOT_FOUND;
    return status;
}

static int make_directory(struct exchange *x, struct err *e)
{
    const struct job *job = job_of(x);
    int status = await_path(x, e);
    if (status > 0 && job->stage == 0) {
        status = ask(x, "GET", E2B_FILES "/stat", x->name, json_pack("{s:b}", "follow", true), e);
        if (status > 0 && strcmp(json_text_at(job->reply, "type", ""), "directory") == 0)
            return err_set(e, &ERR_EXISTS, "the directory %.300s exists already", x->name);
        if (status > 0)
            return err_set(e, &ERR_NOT_FILE, "%.300s exists and is not a directory", x->name);
        status = status < 0 && e->kind == &ERR_NOT_FOUND ? 1 : status;
    }
    if (status > 0 && job->stage == 1)
        status = ask(x, "POST", E2B_FILES "/mkdir", x->name, NULL, e);
    return status <= 0 ? status : reply_with_entry(x, x->name, e);
}

static int remove_file(struct exchange *x, struct err *e)
{
    int status = await_path(x, e);
    if (status > 0)
        status = ask(x, "DELETE", E2B_FILES, x->name, json_pack("{s:b}", "recursive", true), e);
    if (status == 0 || (status < 0 && e->kind != &ERR_NOT_FOUND))
        return status;
    return exchange_reply(x, 200, json_object());
}

static int move_file(struct exchange *x, struct err *e)
{
    const struct job *job = job_of(x);
    int status = envd_await_sandbox(x, e);
    if (status <= 0)
        return status;
    struct fields f = fields_of(x->json, "", "source destination", e);
    AUTO_FREE char *from = envd_read_path(job, &f, "source");
    AUTO_FREE char *to = envd_read_path(job, &f, "destination");
    if (fields_finish(&f) < 0)
        return -1;
    if (job->stage == 0)
        status = ask(x, "POST", E2B_FILES "/move", from, json_pack("{s:s}", "to", to), e);
    return status <= 0 ? status : reply_with_entry(x, to, e);
}

/* A listing goes depth first. The job keeps {entries, ahead, found}: `ahead` is a stack of
 * {path, depth, entry}, whose last is the directory that is being read into `found`. x->position
 * counts the bytes. */
static int begin_listing(struct exchange *x, struct job *job, struct err *e)
{
    struct fields f = fields_of(x->json, "", "path depth", e);
    uint64_t depth = 1;
    fields_uint(&f, "depth", 0, UINT32_MAX, &depth);
    AUTO_FREE char *path = envd_read_path(job, &f, "path");
    job->kept = json_pack("{s:[],s:[{s:s,s:I}],s:[]}", "entries", "ahead", "path", path, "depth",
                          (json_int_t)max_u64(depth, 1), "found");
    return fields_finish(&f);
}

/* Puts a directory's contents in its place on the stack, with the first name on top. */
static void descend(struct exchange *x, json_t *ahead, json_t *found)
{
    AUTO_JSON json_t *parent = json_incref(json_array_get(ahead, json_array_size(ahead) - 1));
    const char *above = json_text_at(parent, "path", "");
    json_array_remove(ahead, json_array_size(ahead) - 1);
    for (size_t i = json_array_size(found); i-- > 0 && x->position <= LARGEST_LISTING;) {
        const json_t *entry = json_array_get(found, i);
        AUTO_FREE char *name = envd_text(json_object_get(entry, "name"));
        AUTO_FREE char *path = mem_format("%s/%s", above[1] ? above : "", name);
        bool is_directory = strcmp(json_text_at(entry, "type", ""), "directory") == 0;
        json_t *described = envd_describe_entry(path, entry);
        x->position += (int64_t)json_dumpb(described, NULL, 0, JSON_COMPACT);
        json_array_append_new(
            ahead, json_pack("{s:o,s:I,s:o}", "path", json_string_nocheck(path), "depth",
                             (json_int_t)(is_directory ? json_integer_at(parent, "depth") - 1 : 0),
                             "entry", described));
    }
    json_array_clear(found);
}

static int check_size(const struct exchange *x, size_t count, struct err *e)
{
    if (count <= MOST_LISTED && x->position <= LARGEST_LISTING)
        return 0;
    err_set(e, &ERR_TOO_LARGE, "a listing can have %d entries and %d MiB", MOST_LISTED,
            LARGEST_LISTING >> 20);
    return err_remedy(e, "Ask for less depth, or run `find` in the sandbox.");
}

static int list_directory(struct exchange *x, struct err *e)
{
    struct job *job = job_of(x);
    int status = envd_await_sandbox(x, e);
    if (status <= 0 || (!job->kept && begin_listing(x, job, e) < 0))
        return status == 0 ? HANDLER_WAIT : -1;
    json_t *entries = json_object_get(job->kept, "entries"),
           *found = json_object_get(job->kept, "found");
    json_t *ahead = json_object_get(job->kept, "ahead");
    for (json_t *next; (next = json_array_get(ahead, json_array_size(ahead) - 1));) {
        json_array_append(entries, json_object_get(next, "entry"));
        json_object_del(next, "entry");
        if (json_integer_at(next, "depth")) {
            json_t *query = envd_file_query(job, json_text_at(next, "path", ""),
                                            json_pack("{s:b}", "details", true));
            status = job_gather(x, (struct call_request){"GET", E2B_FILES "/list", .query = query},
                                found, e);
        }
        /* One further down may be private, or have gone. */
        if (status < 0 &&
            !(job->stage > 1 && (e->kind == &ERR_DENIED || e->kind == &ERR_NOT_FOUND)))
            return -1;
        if (status == 0)
            return check_size(x, json_array_size(found), e) < 0 ? -1 : HANDLER_WAIT;
        descend(x, ahead, found);
        status = 1;
        if (check_size(x, json_array_size(entries) + json_array_size(ahead), e) < 0)
            return -1;
    }
    return exchange_reply(x, 200, json_pack("{s:O}", "entries", entries));
}

static void name_download(struct exchange *x, const char *path)
{
    AUTO_BUF struct buf value = {.max = KIB(1)};
    buf_printf(&value, "attachment; filename*=UTF-8''");
    url_encode(&value, slice_str(strrchr(path, '/') + 1));
    exchange_add_header(x, "Content-Disposition", buf_str(&value));
}

static int download(struct exchange *x, struct err *e)
{
    struct job *job = job_of(x);
    int status = envd_await_sandbox(x, e);
    if (status <= 0)
        return status;
    if (!job->call) {
        const char *path = exchange_parameter(x, "path");
        x->name = envd_path(job, path ? path : "");
        job->call =
            call_begin(x, (struct call_request){"GET", E2B_FILES, x->box->id,
                                                .query = envd_file_query(job, x->name, NULL)});
    }
    status = call_step(job->call, e);
    if (status < 0 || !call_is_streaming(job->call))
        return status;
    if (!x->responding)
        name_download(x, x->name);
    exchange_start_stream(x, MEDIA_BYTES);
    if (!exchange_has_room(x))
        return HANDLER_WAIT;
    exchange_write(x, call_output(job->call));
    call_consume(job->call, call_output(job->call).len);
    return status ? exchange_end_stream(x) : HANDLER_WAIT;
}

#define SERVICE "/filesystem.Filesystem/"
#define PARAMETERS "path username signature signature_expiration"

const struct route E2B_FILE_ROUTES[] = {
    {"GET", "/files", download, PARAMETERS, .for_keys = true, .admit = envd_admit_file},
    {"POST", "/files", e2b_upload, PARAMETERS, BODY_STREAM, .for_keys = true,
     .admit = envd_admit_file},
    RPC_UNARY(SERVICE "Stat", stat_file),
    RPC_UNARY(SERVICE "MakeDir", make_directory),
    RPC_UNARY(SERVICE "Move", move_file),
    RPC_UNARY(SERVICE "ListDir", list_directory),
    RPC_UNARY(SERVICE "Remove", remove_file),
    {0},
};
