#!/usr/bin/env bash
# The steps of action.yml. Inputs arrive as HFACTION_ variables, and are never read as shell code.
# Only wrong usage, a gate, a budget and a comparison may fail; all else warns.
set -uo pipefail

# -I keeps the job's PYTHONPATH and current folder out of our imports.
hostforensics() { "$HFACTION_PYTHON" -I -m hostforensics "$@"; }
warn() { echo "::warning title=hostforensics::$1"; }
fail() { echo "::error title=hostforensics::$1"; exit "${2:-1}"; }
output() { echo "$1=$2" >> "$GITHUB_OUTPUT"; }

job=${GITHUB_REPOSITORY:-}/${GITHUB_JOB:-}
whose=(--job "$job" --job-dir "${HFACTION_JOB_DIR:-$GITHUB_WORKSPACE}")

install() {
    local python
    [ -e "$1/installed" ] && return
    for python in /usr/bin/python3 python3 python3.{14,13,12,11,10}; do
        "$python" -I -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 10))' 2> /dev/null || continue
        "$python" -I -m venv --clear "$1" &&
            env -u PIP_USER -u PIP_TARGET -u PIP_PREFIX "$1/bin/python" -I -m pip install \
                --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH" &&
            touch "$1/installed"
        return
    done
    return 1
}

prepare() {
    case $HFACTION_HAS_RUN,$HFACTION_MODE in
        true, | false,start | false,finish) ;;
        *) fail "Give either run, or mode: start, or mode: finish." 2 ;;
    esac
    case $HFACTION_UPLOAD in
        always | failure | never) ;;
        *) fail "upload must be always, failure or never." 2 ;;
    esac
    [ -z "$HFACTION_FAIL_ABOVE" ] || [ "$HFACTION_HAS_RUN" = true ] || fail "fail-above needs run." 2
    local home=$RUNNER_TEMP/hostforensics
    local folder=$home/${HFACTION_MODE:+job}
    [ -n "$HFACTION_MODE" ] || folder=$home/step-$$-$RANDOM
    mkdir -p "$folder" && output folder "$folder"
    if [ "${RUNNER_OS:-Linux}" != Linux ]; then
        warn "Only Linux runners are recorded."
    elif [ -n "$HFACTION_PYTHON" ] && hostforensics --version; then
        output python "$HFACTION_PYTHON"
    elif install "$home/env"; then
        output python "$home/env/bin/python"
    else
        warn "It could not be installed, so nothing is recorded. It needs Python 3.10 with venv."
    fi
}

precheck() {
    local options
    [ -n "$HFACTION_PYTHON" ] || fail "precheck was asked for, but hostforensics is not installed."
    read -ra options <<< "$HFACTION_OPTIONS"
    hostforensics precheck "${whose[@]}" --state "$HFACTION_FOLDER/state.json" "${options[@]}" ||
        fail "precheck refused this runner. The log above says why."
}

record() {
    local python=$HFACTION_PYTHON folder=$HFACTION_FOLDER script=$HFACTION_RUN
    local options=(--output "$folder/hostforensics.zip" --force)
    [ -z "$HFACTION_LABEL" ] || options+=(--label "$HFACTION_LABEL")
    [ "$HFACTION_PRIVATE" != true ] || options+=(--private)
    [ -z "$HFACTION_JOB_CGROUP" ] || options+=(--job-cgroup "$HFACTION_JOB_CGROUP")
    [ -z "$HFACTION_TESTS_LOG" ] || options+=(--tests-log "$HFACTION_TESTS_LOG")
    [ "$HFACTION_TESTS" != true ] || [ -z "$script" ] || options+=(--tests)
    [ -z "$HFACTION_FAIL_ABOVE" ] || options+=(--fail-above "$HFACTION_FAIL_ABOVE")
    [ -z "$HFACTION_FAIL_ABOVE" ] || [ -n "$python" ] || warn "Nothing is recorded, so fail-above is not checked."
    [ ! -e "$folder/state.json" ] || options+=(--host-state "$folder/state.json")
    if [ -z "$script" ]; then
        [ -z "$python" ] || hostforensics collect --detach "${options[@]}" ||
            warn "The recorder did not start."
        return
    fi
    unset HFACTION_PYTHON HFACTION_FOLDER HFACTION_RUN HFACTION_LABEL HFACTION_PRIVATE HFACTION_JOB_CGROUP HFACTION_TESTS HFACTION_TESTS_LOG HFACTION_FAIL_ABOVE
    local shell=(bash --noprofile --norc -eo pipefail)
    # From a file, so that the script, which may hold secrets, is no argument that gets recorded.
    if [ -z "$python" ] || ! printf '%s\n' "$script" > "$folder/run.sh"; then
        exec "${shell[@]}" -c "$script"
    fi
    exec "$python" -I -m hostforensics collect "${options[@]}" --read-output --job "$job" -- "${shell[@]}" "$folder/run.sh"
}

compare() {
    local each baselines=() status=0
    while IFS= read -r each; do
        [ -z "$each" ] || [ ! -e "$each" ] || baselines+=("$each")
    done <<< "$HFACTION_BASELINE"
    if [ ${#baselines[@]} = 0 ]; then
        warn "No baseline exists yet, so nothing was compared."
        return
    fi
    echo >> "$GITHUB_STEP_SUMMARY"
    hostforensics compare --format md -- "${baselines[@]}" "$1" >> "$GITHUB_STEP_SUMMARY" || status=$?
    [ $status != 1 ] || echo "::error title=hostforensics::Memory regressed. The job summary says where."
    return $status
}

publish() {
    local bundle=$HFACTION_FOLDER/hostforensics.zip report=$HFACTION_FOLDER/report.json status=0
    if [ -z "$HFACTION_PYTHON" ]; then
        [ "$HFACTION_REAP" != true ] && [ -z "$HFACTION_BASELINE" ] && return
        fail "reap or a baseline was asked for, but hostforensics is not installed."
    fi
    # If the job removed the spool, `finish` still finds the recording.
    if [ ! -e "$bundle" ] || [ -e "$bundle.partial" ]; then hostforensics finish "$bundle"; fi
    [ "$HFACTION_REAP" != true ] || hostforensics reap "${whose[@]}" || status=1
    if [ -e "$bundle" ]; then
        output bundle "$bundle"
        if "$HFACTION_PYTHON" -I -m hostforensics.render.github "$bundle" "$GITHUB_STEP_SUMMARY" "$report"; then
            output report "$report"
        else
            warn "The verdict could not be written. The bundle is valid without it."
        fi
    else
        warn "Nothing was recorded."
    fi
    [ -z "$HFACTION_BASELINE" ] || compare "$bundle" || status=1
    case $HFACTION_UPLOAD,$status,$HFACTION_JOB_STATUS,$HFACTION_OUTCOME in
        never,* | failure,0,success,success | failure,0,success,skipped) ;;
        *) [ ! -e "$bundle" ] || output artifact "${HFACTION_NAME:-hostforensics-${GITHUB_JOB:-job}-$RANDOM$RANDOM}" ;;
    esac
    return $status
}

case ${1:-} in
    prepare) prepare ;;
    precheck) precheck ;;
    record) record ;;
    publish) publish ;;
    *) exit 2 ;;
esac
