# Compares the workspace with GitHub, changes neither, and says what to do next.
#
# SEEN lists the failed checks and the reviews that the engineer has had, and what else must happen only once.
# TIP is the branch's commit when it was last seen, and WAITED the seconds since the last push.
. "$JUMAR_PACKAGE/github.sh"
LONGEST_WAIT_FOR_OTHER_CHECKS=900
MOST_LOGS=5
url=$URL tip=$TIP seen=$SEEN

# ACTION DETAIL [COMMIT]
say() {
    printf '{"action": "%s", "detail": %s, "commit": "%s", "url": %s, "tip": "%s", "seen": "%s"}\n' \
        "$1" "$(quoted "$2")" "${3:-}" "$(quoted "$url")" "$tip" "$seen"
    exit 0
}
down() { seen=$SEEN; say wait "$GH_HOST cannot be reached: $1"; }
is_seen() { case "$seen " in *" $1 "*) ;; *) return 1 ;; esac; }
note() { is_seen "$1" || seen="$seen $1"; }
has_our_work() { holds "$1" "$HEAD" || [ "$(git rev-parse "$1^{tree}")" = "$(git rev-parse "$HEAD^{tree}")" ]; }

read_pull_request() {
    api "repos/$project/pulls/$number" --jq '[
        if .merged then "merged" else .state end, .html_url, .base.ref, .head.sha, .mergeable_state // "unknown", .draft,
        (.requested_reviewers + .requested_teams | length)] | map(tostring) | join(" ")'
    set -- $out
    state=$1 url=$2 base=$3 its_head=$4 mergeable=$5 is_draft=$6 awaited_reviewers=$7
    [ "$state" != closed ] || say stop "$url was closed. For a new pull request, give another \`branch\`."
    [ "$state" = merged ] || return 0
    fetch_commit "$base_url" "$its_head"
    has_our_work "$its_head" || say stop "$url was merged without the latest changes."
    say done "$url was merged."
}

bring_in_commits() {
    fetch_branch "$branch_url" "$BRANCH"
    if [ -n "$TIP" ] && ! holds "$commit" "$TIP"; then
        say stop "Someone has deleted or rewritten the branch $BRANCH, so it is left as it is."
    fi
    tip=$commit
    [ -z "$tip" ] || holds "$HEAD" "$tip" || say merge "Someone else has pushed to $BRANCH." "$tip"
    [ -z "$number" ] || [ "$mergeable" = dirty ] || return 0
    # Unless they conflict, the base is merged only once: a busy one moves faster than the tests run.
    fetch_base "$base"
    if ! holds "$HEAD" "$base_tip" && { [ -n "$number" ] || ! is_seen base; }; then
        note base
        say merge "$base has moved." "$base_tip"
    fi
    note base
}

offer_commits() {
    if [ -z "$number" ]; then
        since=$(git merge-base "$base_tip" "$HEAD")
        if git diff-tree --quiet "$since" "$HEAD"; then say stop "There is no change to propose to $base."; fi
        what="Push $BRANCH to $REMOTE, and open the pull request \"$(title)\" into $base of $project?"
    elif [ "$mergeable" = dirty ] && ! holds "$tip" "$HEAD" || ! has_our_work "$tip"; then
        since=$tip what="Push this to $url?"
    else
        return 0
    fi
    [ "$APPROVED" != "$HEAD" ] || say push "$what"
    say ask "$(git log --no-show-signature --no-color --reverse --first-parent --format='- %s' "$since..$HEAD" | tail -n 50)

$(git diff-tree --stat=100,60,50 "$since" "$HEAD")

To read it: git diff $(git rev-parse --short "$since") $(git rev-parse --short "$HEAD")

$what"
}

# Lines of `passed|running|failed ID NAME`. An id is `job-N` if Actions has a log for it.
read_checks() {
    verdict='if .status != "completed" or .conclusion == "action_required" then "running"
        elif .conclusion == "success" or .conclusion == "neutral" or .conclusion == "skipped" then "passed" else "failed" end'
    line='| gsub("[\r\n]+"; " ")'
    api "repos/$project/commits/$tip/check-runs?per_page=100" --paginate --jq ".check_runs[] | ($verdict) + "'
        " \(if .app.slug == "github-actions" then "job" else "check" end)-\(.id) \(.name): \(.conclusion // .status)"'" $line"
    checks=$out
    api "repos/$project/commits/$tip/status?per_page=100" --paginate --jq '.statuses[] |
        "\({success: "passed", pending: "running"}[.state] // "failed") status-\(.id) \(.context): \(.description // .state)"'" $line"
    checks="$checks
$out"
    # A workflow may have no job yet. Other apps leave empty suites queued for ever.
    api "repos/$project/commits/$tip/check-suites?per_page=100" --paginate --jq '.check_suites[] |
        select(.app.slug == "github-actions" and (.status != "completed" or .latest_check_runs_count == 0)) |
        select(.conclusion != "cancelled") | ('"$verdict"') + " suite-\(.id) a workflow of Actions: \(.conclusion // .status)"'
    checks=$(printf '%s\n' "$checks" "$out" | grep .)
    running=$(printf '%s\n' "$checks" | sed -n 's/^running [^ ]* //p')
    failed=$(printf '%s\n' "$checks" | sed -n 's/^failed [^ ]* //p')
    [ -z "$checks" ] || note checks
}

# The lines before the last error. Colours and times are left out.
add_log() {
    # Later versions of gh print no colours unless they are told to, and earlier ones lack the flag.
    flag=$(gh api --help | grep -o -m 1 -e --allow-escape-sequences)
    if ! out=$(gh api $flag "repos/$project/actions/jobs/$1/logs" 2>"$errors"); then
        grep -qE 'HTTP 4(0[34]|10)' "$errors" || down "$(cat "$errors")"
        out="Its log cannot be read: $(cat "$errors")"
    fi
    out=$(printf '%s\n' "$out" |
        sed "s/$(printf '\033')\[[0-9;]*[A-Za-z]//g; s/^[0-9-]*T[0-9:.]*Z //" |
        awk '{ lines[NR] = $0 } /^##\[error\]/ { last = NR }
            END { if (!last) last = NR; for (n = last > 150 ? last - 150 : 1; n <= last; n++) print lines[n] }' | tail -c 12000)
    add_feedback "$out"
}

add_feedback() { feedback="$feedback$1

"; }

add_failed_checks() {
    logs=0
    for id in $(printf '%s\n' "$checks" | awk '$1 == "failed" { print $2 }'); do
        is_seen "$id" && continue
        note "$id"
        add_feedback "This check failed: $(printf '%s\n' "$checks" | sed -n "s/^failed $id //p")"
        [ $((logs += 1)) -le $MOST_LOGS ] || continue
        case $id in
            job-*) add_log "${id#*-}" ;;
            check-*)
                api "repos/$project/check-runs/${id#*-}" --jq '.output | [.title, .summary, .text | values] | join("\n") | .[:12000]'
                add_feedback "$out" ;;
        esac
    done
}

# An approval settles what its author said before. Comments count, since nobody can request changes of themselves.
add_reviews() {
    api "repos/$project/pulls/$number/reviews?per_page=100" --paginate \
        --jq ".[] | select($IS_MEMBER)"' | "\(.id) \(.state) \(.user.login) \(.commit_id)"'
    reviews=$(printf '%s\n' "$out" | awk '$2 == "APPROVED" { approved[$3] = NR } { lines[NR] = $0; by[NR] = $3 }
        END { for (n = 1; n <= NR; n++) if (n > approved[by[n]]) print lines[n] }')
    objections=$(printf '%s\n' "$reviews" | awk '$2 == "CHANGES_REQUESTED"')
    for id in $(printf '%s\n' "$reviews" | awk '$2 == "CHANGES_REQUESTED" || $2 == "COMMENTED" { print $1 }'); do
        is_seen "review-$id" && continue
        note "review-$id"
        api "repos/$project/pulls/$number/reviews/$id" --jq '"A review by \(.user.login) (\(.state)):\n\(.body)"'
        add_feedback "$out"
        api "repos/$project/pulls/$number/reviews/$id/comments?per_page=100" --paginate \
            --jq '.[] | "On \(.path), at the last of these lines:\n\(.diff_hunk | split("\n")[-6:] | join("\n"))\n\(.body)\n"'
        [ -z "$out" ] || add_feedback "$out"
    done
}

connect
base=${BASE:-$default_branch} mergeable= feedback=
check_branch "$BRANCH" "$base"
find_pull_request
[ -z "$number" ] || read_pull_request
bring_in_commits
offer_commits
[ "$its_head" = "$tip" ] || say wait "$url does not show the last push yet."

read_checks
if [ -z "$running" ] || [ "$WAITED" -ge $LONGEST_WAIT_FOR_OTHER_CHECKS ]; then add_failed_checks; fi
add_reviews
[ -z "$feedback" ] || say repair "$feedback"
[ -z "$running" ] || say wait "$url waits for: $running"
[ -z "$failed" ] || say stuck "The engineer changed nothing, and these checks of $url still fail. Run them again, or push a fix.
$failed"
for id in $(printf '%s\n' "$objections" | awk -v tip="$tip" '$4 == tip { print $1 }'); do
    is_seen "unmet-$id" && continue
    note "unmet-$id"
    say stuck "A review of $url requests changes, and the engineer made none. Answer the reviewer there."
done

# Checks appear some time after a push. If an earlier commit had some, this one will too.
if [ "$WAITED" -lt "$GRACE" ] || { [ -z "$checks" ] && is_seen checks; }; then say wait "$url waits for checks to appear."; fi
case $mergeable in unknown | dirty) say wait "GitHub has not yet found that $url can be merged." ;; esac
[ "$UNTIL" != merged ] || say wait "$url waits to be merged."
if [ "$UNTIL" = reviews ] && [ "$is_draft" != true ]; then
    if [ -n "$objections" ] || [ "$awaited_reviewers" != 0 ] || [ "$mergeable" = blocked ]; then
        say wait "$url waits for a review, or for another rule of $base."
    fi
fi
if [ -z "$checks" ]; then say done "$url has no checks."; fi
say done "The checks of $url pass."
