# Reads the issue, and checks before any agent is paid that a pull request can be made of the work.
. "$JUMAR_PACKAGE/github.sh"
down() {
    printf '{"number": "", "title": "", "text": "", "outage": %s}\n' "$(quoted "$GH_HOST cannot be reached: $1")"
    exit 0
}

connect
number=${ISSUE%%#issuecomment*} number=${number%/} number=${number##*[/#]}
case $number in '' | *[!0-9]*) stop "$ISSUE is no issue. Give its number or its URL, as in --input issue=12." ;; esac
lower() { printf %s "$1" | tr A-Z a-z; }
case $(lower "$ISSUE") in
    "$number" | "#$number" | *://*/"$(lower "$project")"/issues/* | *://*/"$(lower "$path")"/issues/*) ;;
    *) stop "$ISSUE is no issue of $project. Run this in a clone of its repository. In a fork, add --input upstream=REMOTE." ;;
esac

api "repos/$project/issues/$number" --jq '
    "\(if .pull_request then "a pull request" else .state end)\n\(.user.login)\n\(.title)\n\n\(.body // "")"'
line() { printf '%s\n' "$out" | sed -n "$1p"; }
[ "$(line 1)" = open ] || stop "#$number of $project is $(line 1). Give an open issue."
export author="$(line 2)"
title=$(line 3) text=$(line '3,$')
api "repos/$project/issues/$number/comments?per_page=100" --paginate \
    --jq ".[] | select($IS_MEMBER"' or .user.login == env.author) | "\nA comment by \(.user.login):\n\(.body)"'
text="$text
$out"

base=${BASE:-$default_branch}
check_branch "$BRANCH" "$base"
fetch_base "$base"
holds "$base_tip" "$HEAD" || stop "This run starts from work that $base of $project lacks, and would publish it too." \
    "Add --base $upstream/$base, or name the branch that has it with --input base=BRANCH."
push_head --dry-run --force

printf '{"number": "%s", "title": %s, "text": %s}\n' "$number" "$(quoted "$title")" "$(quoted "$text")"
