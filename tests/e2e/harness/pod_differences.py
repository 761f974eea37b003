"""The tests that do not hold for a pod, as patterns of their ids, under the reason."""

DIFFERENCES: dict[str, tuple[str, ...]] = {
    "it handles the box's processes, keeper, cgroups or files from the host": (
        "*::test_a_box_expires_without_a_daemon_and_its_out_is_still_delivered",
        "*::test_a_box_that_died_with_no_daemon_is_cleared_away",
        "*::test_a_crash_among_creates_leaves_only_boxes_that_work",
        "*::test_a_fork_that_fails_or_is_cut_short_leaves_nothing",
        "*::test_a_killed_keeper_is_an_infrastructure_failure_of_that_box_alone",
        "*::test_a_new_daemon_adopts_boxes_and_their_processes",
        "*::test_a_renewed_deadline_survives",
        "*::test_an_ephemeral_box_follows_the_connection_that_holds_it",
        "*::test_many_cycles_leave_nothing",
        "*::test_the_callers_environment_and_descriptors_stay_outside",
        "*::test_the_cpu_limit_reaches_the_kernel",
        "*::test_the_next_daemon_finishes_a_rollback",
    ),
    "it is about this machine's kinds of storage": (
        "*::test_a_snapshot_outlives_its_box_and_daemon_and_suits_any_storage",
        "*::test_each_copy_in_the_pool_has_a_quota_and_the_parent_gets_room_back",
        "*::test_each_kind_of_storage_holds_files_and_its_limit",
        "*::test_enforced_tells_what_each_identity_gets",
        "test_storage_survives_failure::*",
    ),
    "a pod's snapshot is a tar archive: whole seconds, short paths, no holes, links or xattrs": (
        "*::test_awkward_files_survive_a_fork_and_a_rollback",
        "*::test_depth_is_no_obstacle",
        "*::test_twenty_generations_each_have_what_their_parent_had",
    ),
    "a pod's files go with its processes": (
        "*::test_a_fork_that_dies_still_gives_up_its_out",
        "*::test_a_frozen_box_that_is_then_ended_never_runs_again_and_still_gives_its_out",
        "*::test_changes_are_kept_however_the_box_ends",
        "*::test_changes_are_kept_when_the_client_dies_and_what_is_lost_is_told",
    ),
    "only the daemon can tell a minter that a pod has gone": (
        "*::test_revocation_needs_neither_the_first_daemon_nor_any",
    ),
    "it needs programs of the host's that the cluster's image lacks": (
        "*::test_every_resolver_gets_one_address_or_no_such_name",
        "*::test_git_clones_over_ssh_and_no_other_port_opens",
        "*::test_make_and_gcc_build_a_threaded_program",
        "*::test_node_serves_spawns_and_uses_workers",
        "*::test_python_makes_a_venv_and_uses_multiprocessing",
        "*::test_real_clients_accept_it_also_after_a_restart",
        "*::test_runtimes_that_ignore_proxies_need_nothing",
        "test_a_database_password_stays_outside::*",
    ),
    "it needs a registry, which is not on the cluster's network": (
        "*::test_apt_installs_the_images_release_from_the_callers_mirror",
    ),
    "/etc is the image's and read-only, and trust is in the home": (
        "*::test_a_rollback_leaves_the_grants_as_they_are_now",
        "*::test_default_files_suffice_and_only_certificates_come_in",
        "*::test_setting_up_follows_no_link_of_a_box",
    ),
    "in a pod, `kill -1` is refused, and PID 1 is not the guest": (
        "*::test_the_workload_cannot_kill_its_runtime",
    ),
    "a pod has an interface, and the node's /proc and /sys": (
        "*::test_a_default_box_looks_as_large_as_the_defaults",
        "*::test_the_machine_looks_as_large_as_its_limits",
        "*::test_the_only_live_interface_is_loopback_and_boxes_do_not_share_it",
        "*::test_the_usual_ports_are_free_and_localhost_resolves",
    ),
    "processes are counted a few times a second, so a box can overshoot --pids": (
        "*::test_a_box_at_every_limit_still_answers_and_its_neighbour_is_unaffected",
        "*::test_the_process_limit_holds",
    ),
}
