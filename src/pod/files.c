#include "pod/files.h"

#include "base/blame.h"
#include "pod/places.h"
#include "tree/pack.h"
#include "tree/unpack.h"

static struct pack *packing;
static struct unpack *unpacking;
static size_t place;

static int name_place(struct err *e)
{
    return err_blame(e, "in %s", POD_PLACES[place].path);
}

int files_send(struct duct *duct, uint32_t stream, struct err *e)
{
    static uint8_t block[FRAME_MAX_DATA];
    while (place < POD_PLACE_COUNT && duct_has_room(duct)) {
        size_t len = 0;
        if (!packing && place_fd(place) >= 0)
            packing = pack_new(place_fd(place));
        if (packing && pack_read(packing, block, sizeof block, &len, e) < 0)
            return name_place(e);
        if (len) {
            duct_put(duct,
                     (struct frame){FRAME_DATA, (uint8_t)place, stream, slice_of(block, len)});
            continue;
        }
        pack_free(packing);
        packing = NULL;
        place++;
    }
    return place == POD_PLACE_COUNT;
}

void files_stop_sending(void)
{
    pack_free(packing);
    packing = NULL;
    place = 0;
}

int files_finish_receiving(struct err *e)
{
    int status = unpacking && unpack_finish(unpacking, e) < 0 ? name_place(e) : 0;
    unpack_free(unpacking);
    unpacking = NULL;
    place = 0;
    return status;
}

int files_receive(const struct frame *data, struct err *e)
{
    if (data->lane >= POD_PLACE_COUNT || place_fd(data->lane) < 0)
        return err_set(e, &ERR_BAD_ARCHIVE, "the snapshot has a directory that this pod has not");
    if (data->lane != place && files_finish_receiving(e) < 0)
        return -1;
    place = data->lane;
    if (!unpacking)
        unpacking = unpack_new(place_fd(place));
    return unpack_write(unpacking, data->payload, e) < 0 ? name_place(e) : 0;
}
