#!/bin/sh
# hostforensics for Linux on @ARCHITECTURE@ with glibc @GLIBC@ or newer, as one file.
# The first run unpacks the tar that follows this script. Its folder LICENSES has the licences.

# Succeeds if only root and we can change this folder, or anything on the way to it.
is_trusted() (
    cd -P -- "$1" 2> /dev/null || exit
    folder=$PWD
    set -- /
    while [ -n "$folder" ]; do
        set -- "$@" "$folder"
        folder=${folder%/*}
    done
    listed=$(ls -ldn -- "$@") || exit
    while read -r mode _ owner _; do
        [ "$owner" = 0 ] || [ "$owner" = "$user" ] || exit
        # In a sticky folder, such as /var/tmp, others cannot rename or remove what is ours.
        case $mode in d????????[tT]* | d????-??-*) ;; *) exit 1 ;; esac
    done <<END
$listed
END
)

# Prints the real path of our private folder in a place, if it is there and can be trusted.
private_folder() {
    [ ! -L "$1/hostforensics-$user" ] && cd -P -- "$1/hostforensics-$user" 2> /dev/null &&
        case $(ls -ldn .) in drwx--[-S]---*) ;; *) false ;; esac && [ -O . ] && is_trusted . && pwd
}

is_in_ram() {
    case $(stat -f -c %t -- "$1" 2> /dev/null) in 1021994 | 858458f6) ;; *) false ;; esac
}

fail() {
    echo "hostforensics: error: $*" >&2
    exit 2
}

# Unpacks into a private folder. Status 1 means that another place may do better.
unpack() (
    draft=$(mktemp -d "$1/unpacking.XXXXXX" 2> /dev/null) || exit 1
    trap 'rm -rf "$draft"' EXIT
    trap 'exit 2' HUP INT TERM
    # No file is executable on a mount with noexec.
    echo '#!/bin/sh' > "$draft/probe" && chmod +x "$draft/probe" && "$draft/probe" 2> /dev/null || exit 1
    tail -n +@PAYLOAD_LINE@ -- "$0" | tar -xzof - -C "$draft" >&2 || exit 1
    tree=$draft/hostforensics-linux-@ARCHITECTURE@
    "$tree/bin/python3" -c '' ||
        fail "this file needs glibc @GLIBC@ or newer on @ARCHITECTURE@, and this host is $(uname -m)." \
            "On Alpine, install hostforensics with the system's own Python"
    "$tree/bin/python3" "$tree/install.py" "$1/@BUILD@" || exit 1
)

# Prints the folder that has this build, after unpacking it if none has.
find_home() {
    PATH=$PATH:/usr/bin:/bin CDPATH=
    user=$(id -u) || fail "this file needs the basic commands of coreutils or BusyBox"
    set -- "${XDG_CACHE_HOME:-${HOME:-/nonexistent}/.cache}" /var/tmp "${TMPDIR:-/tmp}" .
    [ -z "$HOSTFORENSICS_UNPACK_DIR" ] || set -- "$HOSTFORENSICS_UNPACK_DIR"
    for place; do
        if [ -f "$place/hostforensics-$user/@BUILD@/unpacked" ] && folder=$(private_folder "$place"); then
            printf '%s\n' "$folder/@BUILD@"
            return
        fi
    done
    for tool in tail tar gzip; do
        command -v $tool > /dev/null || fail "this file needs $tool to unpack itself"
    done
    umask 077
    for place; do
        [ -d "$place" ] || { is_trusted "$(dirname -- "$place")" && mkdir -- "$place" 2> /dev/null; }
        is_trusted "$place" || continue
        [ -n "$HOSTFORENSICS_UNPACK_DIR" ] || ! is_in_ram "$place" || continue
        mkdir -- "$place/hostforensics-$user" 2> /dev/null
        folder=$(private_folder "$place") || continue
        unpack "$folder"
        case $? in
            0) printf '%s\n' "$folder/@BUILD@" && return ;;
            1) ;;
            *) exit 2 ;;
        esac
    done
    fail "found no folder to unpack in (tried: $*). It has to be on a disk with 200 MB free, let" \
        "programs run, and be safe from other users. Name one in HOSTFORENSICS_UNPACK_DIR, which may" \
        "be in RAM too, or use the .tar.gz. If tar found this file damaged, download it again"
}

hostforensics_home=$(find_home) || exit 2
