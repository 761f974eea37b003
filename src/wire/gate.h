/* gate.h: the daemon and the gate, as JSON objects carried by loop/courier.h. Each has an "op".
 * The two are always of one version. The gate leaves when the link closes, and keeps nothing: the
 * daemon starts another and tells it everything again. The daemon trusts no more of what a gate
 * says than it must.
 *
 * To the gate, from the start. One that has a "ticket" is answered by `done` once it is in force.
 *
 * - keys {ca_certificate, ca_key, signing_key, key_id, issuer}: PEM, as furnish/authority.h makes
 *   them. Sent once, before the first box that has a rule.
 * - attach {ticket, box, name, session, workflow, principal, family?, fresh, paused?, used,
 * GRANTS}, with the door channel. Boxes of one `family` share the counters of their caps. `fresh`
 * means that no gate has written to it, so it needs no padding. If there are forwards, it is done
 * as an update is.
 * - update {ticket, box, paused?, GRANTS}. Done when what it no longer allows is closed, and the
 * guest has answered DOOR_FORWARDS or has had GATE_PATIENCE_MS to. A guest that is `paused` is not
 * asked, so another update must follow when it runs again. After an error the box has no grants.
 * - detach {ticket?, box}. Resets its connections, but those that the box had finished writing to
 *   have GATE_PATIENCE_MS to deliver that. Its last report comes before `done`.
 * - sync {ticket, box?}. What there is to report of that box comes before `done`.
 * - shun {ports}: the daemon's own listeners, which no box may reach on any address of this
 * machine.
 * - visit {ticket, box, port}, with a stream socket. Done once the box has taken a connection to
 * that port, whose bytes the socket then carries. It is an error if the box does not.
 *
 * A box that is not attached is an error only for an update or a visit. GRANTS are these members:
 *
 * - policy: a revision of policy/compile.h
 * - revision: its hash
 * - budget: as in gate/spending/spending.h, which also has the ops that start with "meter."
 * - secrets: {NAME: {value, expires_at?}}, with the wall clock in milliseconds. One that the policy
 *   names may be missing.
 * - upstream: {http_proxy?, https_proxy?, no_proxy?, ca?}, as those variables are written, and PEM
 *   certificates to trust beside the system's
 *
 * To the daemon.
 *
 * - ready {confinement, pid}: first. "seccomp+landlock", or "seccomp+mounts" without Landlock.
 * - done {ticket, error?, taken?}, each like json_from_err()'s member. `taken` is the guest's word
 *   that it cannot listen on a forwarded port; the grants are in force all the same.
 * - report {box, events: [{type, data}], used}. Every type starts with "network.".
 * - knock {box, open}: other boxes have come to have a connection to it, or no longer have one.
 * - service {box}, with a stream socket: one connection of that box to the door's own service. It
 *   carries HTTP/1.1, and only requests for the drive, /mcp and /self.
 * - broken {box, cause}: its guest broke the rules of door.h, and it has been detached.
 *
 * `used` is {KEY: [bytes up, bytes down]} since the box began: for each cap's key, and "total". */
#pragma once

enum {
    GATE_LINK_FD = 3, /* `hutch-gate UID` drops to that id, and finds its link here */
    GATE_PATIENCE_MS = 3000,
};
