/* Stands in for hutch-guest, and misbehaves as the box's variable ROGUE says. */
#include "wire/frame.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <endian.h>
#include <string.h>
#include <unistd.h>

struct bytes {
    uint8_t data[FRAME_MAX_SIZE];
    size_t len;
};

static struct bytes hello, request, message, wire;

static void receive(void *into, size_t len)
{
    for (size_t at = 0; at < len;) {
        ssize_t got = read(GUEST_CONTROL_FD, (uint8_t *)into + at, len - at);
        if (got <= 0)
            _exit(0);
        at += (size_t)got;
    }
}

static void send_bytes(int fd, const void *from, size_t len)
{
    for (size_t at = 0; at < len;) {
        ssize_t sent = write(fd, (const uint8_t *)from + at, len - at);
        if (sent <= 0)
            pause();
        at += (size_t)sent;
    }
}

static struct frame next_frame(enum frame_type wanted, struct bytes *payload)
{
    for (;;) {
        uint8_t type = 0, lane, end;
        uint32_t stream, len;
        while (type == 0)
            receive(&type, 1);
        receive(&lane, 1);
        receive(&stream, 4);
        receive(&len, 4);
        payload->len = be32toh(len);
        receive(payload->data, payload->len);
        receive(&end, 1);
        if (type == wanted)
            return (struct frame){.type = wanted, .lane = lane, .stream = be32toh(stream)};
    }
}

static void append(struct bytes *to, const void *from, size_t len)
{
    memcpy(to->data + to->len, from, len);
    to->len += len;
}

static void append_u32(struct bytes *to, size_t value)
{
    append(to, &(uint32_t){htobe32((uint32_t)value)}, 4);
}

static void put_field(uint8_t tag, const void *value, size_t len)
{
    append(&message, &tag, 1);
    append_u32(&message, len);
    append(&message, value, len);
}

static void put_number(uint8_t tag, uint64_t value)
{
    put_field(tag, &(uint64_t){htobe64(value)}, 8);
}

/* Sends the message that has been put together, and empties it. */
static void send_frame(uint8_t type, uint32_t stream)
{
    wire.len = 0;
    append(&wire, (uint8_t[]){type, 0}, 2);
    append_u32(&wire, stream);
    append_u32(&wire, message.len);
    append(&wire, message.data, message.len);
    append(&wire, (uint8_t[]){FRAME_END}, 1);
    send_bytes(GUEST_CONTROL_FD, wire.data, wire.len);
    message.len = 0;
}

static bool plays(const char *setting)
{
    return memmem(hello.data, hello.len, setting, strlen(setting));
}

static void flood(int fd, uint8_t byte)
{
    memset(wire.data, byte, sizeof wire.data);
    for (;;)
        send_bytes(fd, wire.data, sizeof wire.data);
}

static void answer_hello(void)
{
    const uint8_t prefix[] = {GF_NONCE, 0, 0, 0, GUEST_NONCE_SIZE};
    const uint8_t *field = memmem(hello.data, hello.len, prefix, sizeof prefix);
    if (!field)
        _exit(1);
    put_field(GF_NONCE, field + sizeof prefix, GUEST_NONCE_SIZE);
    put_number(GF_PROTOCOL, GUEST_PROTOCOL);
    send_frame(FRAME_HELLO, 0);
}

/* The command ends well, and its exit has each line of its text as a denial. */
static void forge_denials(uint32_t stream)
{
    static const char mark[] = "DENIALS\n";
    const uint8_t *end = request.data + request.len;
    const uint8_t *line = memmem(request.data, request.len, mark, strlen(mark));
    if (line) {
        put_number(GF_PID, 2);
        send_frame(FRAME_REPLY, stream);
        put_number(GF_EXIT_CODE, 0);
    }
    for (const uint8_t *next; line && (next = memchr(line, '\n', (size_t)(end - line)));
         line = next + 1)
        put_field(GF_DENIAL, line, (size_t)(next - line));
    send_frame(FRAME_CLOSE, stream);
}

static void answer_request(struct frame open)
{
    static const char lie[] = "lie\x1b]0;title\a\xff";
    if (plays("ROGUE=garbage"))
        flood(GUEST_CONTROL_FD, 0xff);
    if (plays("ROGUE=zeros"))
        flood(GUEST_CONTROL_FD, 0);
    if (plays("ROGUE=door"))
        flood(GUEST_DOOR_FD, 0xff);
    if (plays("ROGUE=break-door") && open.lane == GUEST_START && fork() == 0)
        flood(GUEST_DOOR_FD, 0xff);
    if (plays("ROGUE=forge"))
        forge_denials(open.stream);
    if (plays("ROGUE=exit"))
        _exit(0);
    if (plays("ROGUE=huge-frame"))
        send_bytes(GUEST_CONTROL_FD, "\4\0\0\0\0\1\xff\xff\xff\xff", FRAME_HEADER_SIZE);
    if (plays("ROGUE=half-frame"))
        send_bytes(GUEST_CONTROL_FD, "\4\0\0", 3);
    if (plays("ROGUE=unopened-stream"))
        send_frame(FRAME_CLOSE, open.stream + 99999);
    if (plays("ROGUE=open"))
        send_frame(FRAME_OPEN, open.stream);
    while (plays("ROGUE=replies"))
        send_frame(FRAME_REPLY, open.stream);
    if (plays("ROGUE=credit")) {
        append_u32(&message, UINT32_MAX);
        send_frame(FRAME_CREDIT, open.stream);
    }
    if (plays("ROGUE=past-the-window")) {
        put_number(GF_MODE, 0100644);
        put_number(GF_SIZE, 1ULL << 40);
        send_frame(FRAME_REPLY, open.stream);
        for (;;) {
            message.len = FRAME_MAX_DATA;
            send_frame(FRAME_DATA, open.stream);
        }
    }
    if (plays("ROGUE=lie")) {
        put_field(MSG_ERROR_CODE, "not_found", strlen("not_found"));
        put_field(MSG_ERROR_CAUSE, lie, sizeof lie - 1);
        put_field(MSG_ERROR_REMEDY, lie, sizeof lie - 1);
        send_frame(FRAME_CLOSE, open.stream);
    }
}

int main(void)
{
    next_frame(FRAME_HELLO, &hello);
    if (plays("ROGUE=babble"))
        flood(GUEST_CONTROL_FD, 0xff);
    if (!plays("ROGUE=mute"))
        answer_hello();
    for (;;)
        answer_request(next_frame(FRAME_OPEN, &request));
}
