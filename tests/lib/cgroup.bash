# Shared by the tests that run snapcore under a limit. They load snapcore.bash too.
# shellcheck disable=SC2034 # The tests read JOIN.

# make_cgroup CONTROLLER: sets CGROUP to a new one below ours.
make_cgroup() {
    need_root
    local parent
    parent=$(awk -F: -v name="$1" '$2 ~ "(^|,)" name "(,|$)" { print $2 $3 }' /proc/self/cgroup)
    parent=/sys/fs/cgroup/${parent:-$(sed -n 's/^0:://p' /proc/self/cgroup)}
    mkdir "$parent/snapcore-test-$$" || skip "cannot create a cgroup"
    CGROUP=$parent/snapcore-test-$$
    compgen -G "$CGROUP/$1.m*" >/dev/null || compgen -G "$CGROUP/$1.cfs*" >/dev/null ||
        skip "the $1 controller is not delegated"
}

# set_cgroup V1-FILE V2-FILE VALUE
set_cgroup() {
    if [[ -e $CGROUP/$1 ]]; then echo "$3" >"$CGROUP/$1"; else echo "$3" >"$CGROUP/$2"; fi
}

# shellcheck disable=SC2016 # The inner shell expands it.
JOIN=(bash -c 'echo $$ >"$0/cgroup.procs" && exec "$@"')

# For a teardown, after common_teardown has ended the processes in it.
remove_cgroup() {
    [[ -z ${CGROUP:-} ]] || wait_for rmdir "$CGROUP"
}
