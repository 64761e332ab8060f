# Pushes HEAD, never by force, and opens the pull request unless the branch has one. So it is safe to repeat.
# The start of the description comes on stdin.
. "$JUMAR_PACKAGE/github.sh"
down() { printf '%s\n' "$1" >&2; echo '{"done": false}'; exit 0; }

body=$(cat)
connect
# The hook that would upload these is not run.
if [ -d "$(git rev-parse --git-common-dir)/lfs/objects" ] && git grep -q filter=lfs "$HEAD" -- '*.gitattributes'; then
    remote_git lfs push "$REMOTE" "$HEAD"
fi
push_head -q
find_pull_request
if [ -z "$number" ]; then
    base=${BASE:-$default_branch}
    fetch_base "$base"
    body=$({ [ -z "$body" ] || printf '%s\n\n' "$body"; commits --format=%B "$base_tip..$HEAD"; } | head -c 60000)
    api "repos/$project/pulls" -f "title=$(title)" -f "body=$body" -f "head=$owner:$BRANCH" -f "base=$base" \
        -F "draft=$DRAFT" --jq .html_url
    echo "Opened $out" >&2
fi
echo '{"done": true}'
