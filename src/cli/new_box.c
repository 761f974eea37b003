/* Asking the daemon for a box that has been prepared. */
#include "cli/new_box.h"

#include "base/fd.h"
#include "cli/access/remote.h"
#include "cli/api.h"
#include "cli/daemon.h"
#include "cli/fields.h"
#include "cli/image/obtain.h"
#include "cli/inputs.h"
#include "cli/kernel/kernel.h"
#include "cli/out_record.h"
#include "cli/print.h"

#include <stdlib.h>

static json_t *try_create(struct conn *conn, struct new_box *plan, const struct repeat_key *key,
                          struct err *e)
{
    /* Connecting comes first, since that is what starts the launcher. */
    if (conn_open(conn, e) < 0)
        return NULL;
    bool mounts = plan->grants.count && !plan->uploads_inputs;
    AUTO_FD int handles_fd = mounts ? grants_register(&plan->grants, plan->request, e) : -1;
    if ((mounts && handles_fd < 0) ||
        (plan->uploads_inputs && inputs_upload(conn, &plan->grants, plan->request, e) < 0) ||
        minters_register(&plan->minters, plan->request, e) < 0)
        return NULL;
    AUTO_BUF struct buf url = api_url("/v1/boxes");
    json_t *box = api_try_post(conn, &url, key, plan->request, e);
    /* The request may have gone to a newer daemon than the offers did. */
    if (!box && e->kind == &ERR_FORBIDDEN && mounts && grants_have_lapsed(handles_fd))
        err_set(e, &ERR_DAEMON_LOST, "the daemon restarted before it had mounted the box's files");
    return box;
}

static int obtain_image(struct conn *conn, const struct new_box *plan, struct err *e)
{
    const char *ruled = json_text_at(json_object_get(plan->policy.revision, "box"), "image", NULL);
    const struct image_wish wish = {.name = json_text_at(plan->request, "image", ruled),
                                    .args = plan->args};
    return wish.name ? image_obtain(conn, &wish, e) : -1;
}

static json_t *create_as_asked(struct conn *conn, struct new_box *plan, struct err *e)
{
    const struct repeat_key key = api_repeat_key();
    struct retry retry = {0};
    json_t *box;
    for (bool obtained = false, prepared = false; !(box = try_create(conn, plan, &key, e));) {
        if (e->kind == &ERR_NEEDS_UPLOAD && !plan->uploads_inputs) {
            plan->uploads_inputs = true;
            continue;
        }
        if (e->kind == &ERR_NO_KERNEL && !prepared && !remote_is_chosen()) {
            prepared = true;
            if (kernel_prepare_first(e) < 0)
                return NULL;
            continue;
        }
        bool lacks_image = e->kind == &ERR_NO_IMAGE && !obtained && !remote_is_chosen();
        if (lacks_image ? obtain_image(conn, plan, e) < 0 : !retry_allows(&retry, e))
            return NULL;
        obtained = obtained || lacks_image;
    }
    /* The box may date from an earlier connection. If it has ended, its result will say why. */
    if (retry.failures && field_is_true(box, "ephemeral"))
        api_box_do(conn, API_POST, field_text(box, "id"), "/hold", &(struct err){0});
    return box;
}

static json_t *create(struct conn *conn, struct new_box *plan, struct err *e)
{
    json_t *box = create_as_asked(conn, plan, e);
    if (box || !plan->memory_may_give_way || e->kind != &ERR_UNSUPPORTED ||
        json_object_del(json_object_get(plan->request, "limits"), "memory") < 0)
        return box;
    return create_as_asked(conn, plan, e);
}

/* An upload does not outlive the daemon that took it, so it may have to be repeated. */
static json_t *create_with_project(struct conn *conn, struct new_box *plan, struct err *e)
{
    json_t *box = NULL;
    for (int tries = 0; !box && (tries == 0 || (tries < 3 && e->kind == &ERR_NO_PROJECT));
         tries++) {
        if (project_upload(conn, &plan->project, plan->request, e) == 0)
            box = create(conn, plan, e);
        project_conclude(&plan->project, box);
    }
    return box;
}

json_t *new_box_create(struct conn *conn, struct new_box *plan, struct err *e)
{
    json_t *box = (plan->project.directory ? create_with_project : create)(conn, plan, e);
    if (!box)
        inputs_withdraw(plan->request);
    if (!plan->quiet)
        print_warnings(box);
    return box;
}

static int announce(const json_t *box, bool json, struct err *e)
{
    if (json)
        print_json(box);
    else
        print_line("%s", field_text(box, "id"));
    return print_flush(e);
}

int new_box_create_detached(struct conn *conn, struct new_box *plan, bool json, struct err *e)
{
    AUTO_JSON json_t *box = new_box_create(conn, plan, e);
    if (!box)
        return -1;
    const char *id = field_text(box, "id");
    if ((plan->out_path && out_record_save(conn, id, plan->out_path, e) < 0) ||
        announce(box, json, e) < 0) {
        api_box_do(conn, API_DELETE, id, "", &(struct err){0});
        return -1;
    }
    return 0;
}

void new_box_free(struct new_box *plan)
{
    json_decref(plan->request);
    grants_close(&plan->grants);
    minters_close(&plan->minters);
    local_policy_free(&plan->policy);
    project_free(&plan->project);
    free(plan->out_path);
}
