#include "daemon/api/router.h"

#include "base/mem.h"
#include "base/text.h"
#include "daemon/core/stops/stops.h"
#include "wire/record.h"
#include "wire/url.h"

#include <string.h>

enum { MAX_PARAMETERS = 100, LONGEST_KEY = 255 };

struct path_values {
    struct slice id, process, name, item;
};

static bool path_matches(struct slice path, const char *pattern, struct path_values *out)
{
    *out = (struct path_values){0};
    struct slice rest = slice_str(pattern), wanted, given;
    for (bool more = true; more;) {
        more = slice_split(&rest, '/', &wanted);
        if (slice_equals(wanted, "{path}")) {
            out->name = path;
            return true;
        }
        if (slice_split(&path, '/', &given) != more)
            return false;
        if (given.len && slice_equals(wanted, "{id}"))
            out->id = given;
        else if (given.len && slice_equals(wanted, "{process}"))
            out->process = given;
        else if (given.len && slice_equals(wanted, "{name}"))
            out->name = given;
        else if (given.len && slice_equals(wanted, "{item}"))
            out->item = given;
        else if (given.len != wanted.len || memcmp(given.ptr, wanted.ptr, given.len) != 0)
            return false;
    }
    return true;
}

static char *decode(struct slice text, bool in_query, struct err *e)
{
    AUTO_BUF struct buf decoded = {.max = HTTP_MAX_HEAD};
    char *copy = url_decode(&decoded, text, in_query) ? slice_dup(buf_slice(&decoded)) : NULL;
    if (!copy)
        err_set(e, &ERR_INVALID, "the request's target has a broken or NUL percent-escape");
    return copy;
}

static int check_parameter(const struct exchange *x, const char *name, struct err *e)
{
    const char *known = x->route->parameters;
    if (!known || !*name || !text_list_has(slice_str(known), ' ', name)) {
        err_set(e, &ERR_INVALID, "unknown parameter '%.100s'", name);
        return err_remedy(e, "The parameters here are: %s.", known ? known : "none");
    }
    bool may_repeat = text_list_has(slice_str("label states snapshots"), ' ', name);
    if (x->parameter_count == MAX_PARAMETERS || (exchange_parameter(x, name) && !may_repeat))
        return err_set(e, &ERR_INVALID, "the parameter '%s' is given too often", name);
    return 0;
}

static int read_query(struct slice query, struct exchange *x, struct err *e)
{
    for (struct slice encoded_name, encoded; url_next_parameter(&query, &encoded_name, &encoded);) {
        AUTO_FREE char *name = decode(encoded_name, true, e);
        char *value = !name || check_parameter(x, name, e) < 0 ? NULL : decode(encoded, true, e);
        if (!value)
            return -1;
        x->parameters = mem_resize(x->parameters, x->parameter_count + 1, sizeof *x->parameters);
        x->parameters[x->parameter_count++] = (struct parameter){mem_strdup(name), value};
    }
    return 0;
}

static int read_headers(const struct http_head *head, struct exchange *x, struct err *e)
{
    struct slice value;
    if (!x->route->any_version && http_find_header(head, "Hutch-Version", &value) &&
        !slice_equals(value, HUTCH_VERSION))
        return err_set(e, &ERR_VERSION, "the daemon is version " HUTCH_VERSION ", and this is %.*s",
                       (int)min_u64(value.len, 40), (const char *)value.ptr);
    x->accepts_records = http_find_header(head, "Accept", &value) &&
                         memmem(value.ptr, value.len, RECORD_MEDIA_TYPE, strlen(RECORD_MEDIA_TYPE));
    if (!http_find_header(head, "Idempotency-Key", &value))
        return 0;
    if (value.len == 0 || value.len > LONGEST_KEY || !text_is_utf8(value))
        return err_set(e, &ERR_INVALID, "an Idempotency-Key must be 1 to 255 bytes of UTF-8");
    /* Neither kind of key has a line end, so no principal's can be another's. */
    x->idempotency_key = x->caller.key ? mem_format("%s\r%.*s", x->caller.principal, (int)value.len,
                                                    (const char *)value.ptr)
                                       : slice_dup(value);
    return 0;
}

static int find_subjects(const struct path_values *values, struct exchange *x, struct err *e)
{
    if ((values->name.len && !(x->name = decode(values->name, false, e))) ||
        (values->item.len && !(x->item = decode(values->item, false, e))))
        return -1;
    if (!values->id.len)
        return 0;
    AUTO_FREE char *id = decode(values->id, false, e);
    x->box = id ? caller_find_box(&x->caller, id, e) : NULL;
    if (x->box && strcmp(x->route->method, "GET") != 0 &&
        stop_check_change(&x->caller, x->box, e) < 0)
        return -1;
    /* It can be looked at and removed. */
    if (x->box && strcmp(x->route->path, "/v1/boxes/{id}") != 0 &&
        box_check_within_reach(x->box, e) < 0)
        return -1;
    if (!x->box || !values->process.len)
        return x->box ? 0 : -1;
    uint64_t number;
    if (!slice_to_u64(values->process, &number) || number == 0 || number > UINT32_MAX)
        return err_set(e, &ERR_NO_PROCESS, "'%.*s' is not the number of a process",
                       (int)min_u64(values->process.len, 40), (const char *)values->process.ptr);
    x->process = process_find(x->box, number, e);
    return x->process ? 0 : -1;
}

int router_find_route(struct exchange *x, struct err *e)
{
    struct slice path = exchange_path(x), method = x->head->method;
    AUTO_BUF struct buf methods = {.max = 128};
    struct path_values values;
    bool is_literal = false;
    x->route = x->front->catch_all;
    for (const struct route *const *table = x->front->routes; !x->route && *table; table++) {
        for (const struct route *route = *table; route->path && !x->route; route++) {
            if (!path_matches(path, route->path, &values))
                continue;
            /* A path that is spelled out comes first, and is not meant as a name. */
            is_literal = is_literal || !strchr(route->path, '{');
            if (!is_literal || !strchr(route->path, '{'))
                buf_printf(&methods, "%s%s", methods.len ? ", " : "", route->method);
            if (slice_equals(method, route->method))
                x->route = route;
        }
    }
    if (x->route)
        return 0;
    if (methods.len)
        exchange_add_header(x, "Allow", buf_str(&methods));
    return err_set(e, methods.len ? &ERR_METHOD : &ERR_NO_ROUTE, "there is no route %.*s %.*s",
                   (int)min_u64(method.len, 20), (const char *)method.ptr,
                   (int)min_u64(path.len, 200), (const char *)path.ptr);
}

int router_read_request(struct exchange *x, struct err *e)
{
    if (x->route == x->front->catch_all)
        return 0;
    struct slice query = x->head->target, path;
    slice_split(&query, '?', &path);
    struct path_values values;
    path_matches(path, x->route->path, &values);
    if (x->caller.key && !x->route->for_keys) {
        err_set(e, &ERR_FORBIDDEN, "%s %s is for the daemon's owner, and not for a key",
                x->route->method, x->route->path);
        return err_remedy(e, "Ask the operator to do it on the daemon's own machine.");
    }
    if (read_headers(x->head, x, e) < 0 || read_query(query, x, e) < 0)
        return -1;
    return find_subjects(&values, x, e);
}
