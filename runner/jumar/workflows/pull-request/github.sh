# What the commands that talk to GitHub share. They are the only ones that hold a token.
#
# An agent can change the workspace's git settings and hooks. So git runs in REPO, which is the user's own checkout,
# with no hooks, and only puts what it fetches among the workspace's objects.
#
# Reads REPO, REMOTE and UPSTREAM. The script that includes this defines `down MESSAGE`, for an error that may pass.
set -uf
unset GH_DEBUG GH_FORCE_TTY CLICOLOR_FORCE GH_REPO
export LC_ALL=C GH_PAGER= GH_PROMPT_DISABLED=1 GH_NO_UPDATE_NOTIFIER=1 GIT_TERMINAL_PROMPT=0

stop() { printf '%s\n' "$@" >&2; exit 1; }

# As a JSON string.
quoted() {
    printf '"%s"' "$(printf '%s\n' "$1" | tr '\t' ' ' | tr -d '\000-\011\013-\037' | sed 's/[\\"]/\\&/g; $!s/$/\\n/' | tr -d '\n')"
}

# Anyone may write on a public repository. These are the people who may direct its work.
IS_MEMBER='(.author_association | . == "OWNER" or . == "MEMBER" or . == "COLLABORATOR")'

# These two leave what the program printed in $out.
api() {
    out=$(gh api "$@" 2>"$errors") && return
    status=$? said=$(tail -c 2000 "$errors")
    case $out in *'pull request already exists'*) down 'The pull request is not listed yet.' ;; esac
    case $status:$said in
        4:* | *'HTTP 401'*) stop "$said" "Log in with \`gh auth login --hostname $GH_HOST\`, or set GH_TOKEN." ;;
        *'rate limit'* | *'HTTP 408'* | *'HTTP 429'*) down "$said" ;;
        *'HTTP 4'*) stop "$GH_HOST refused $1:" "$said" "$(printf %s "$out" | head -c 2000)" ;;
        *) down "$said" ;;
    esac
}

remote_git() {
    # No other helper, since `store` would write the token to a file.
    out=$(git -c credential.helper= -c 'credential.helper=!gh auth git-credential' -c core.hooksPath=/dev/null \
        -c gc.auto=0 -c maintenance.auto=false -c fetch.writeCommitGraph=false "$@" 2>"$errors" </dev/null) && return
    said=$(tail -c 2000 "$errors")
    passing='error: (5..|408|429)|HTTP (5..|408|429)|resolve (host|proxy)|connect to|Couldn.t connect|timed out|unreachable'
    passing=$passing'|Connection (reset|closed|refused)|Empty reply|early EOF|hung up|TLS|SSL_|CONNECT|Internal Server Error'
    passing=$passing'|fetch first|non-fast-forward|cannot lock ref|reference already exists|incorrect old value'
    if printf %s "$said" | grep -qE "$passing" && ! printf %s "$said" | grep -qE 'HTTP 4(0[0-7]|1.)'; then down "$said"; fi
    stop "git $1 failed:" "$said"
}

# Sets $host and $path. No message has the URL, which may hold a token.
read_url() {
    case $1 in
        https://* | http://* | ssh://*) rest=${1#*://}; host=${rest%%/*} path=${rest#*/} ;;
        /* | .* | *://*) host= path= ;;
        *:*) host=${1%%:*} path=${1#*:} ;;
        *) host= path= ;;
    esac
    host=${host##*@} path=${path#/} path=${path%/} path=${path%.git}
    printf %s "$path" | grep -qxE '[A-Za-z0-9_.-]+/[A-Za-z0-9_.-]+' ||
        stop "The remote $2 is no repository on GitHub. Name one that is with --input remote=NAME."
    case $1 in http*://*) return ;; esac
    # ~/.ssh/config may give the host another name.
    host=${host%:*}
    real=$(ssh -G -- "$host" 2>/dev/null | sed -n 's/^hostname //p')
    host=${real:-$host}
    if [ "$host" = ssh.github.com ]; then host=github.com; fi
}

# Sets $project, which has the issues and pull requests, its $default_branch, and the $owner of the branch.
connect() {
    command -v gh >/dev/null || stop 'The GitHub CLI, gh, is not installed. See https://cli.github.com'
    GIT_OBJECT_DIRECTORY=$(git rev-parse --path-format=absolute --git-path objects) && cd "$REPO" || exit
    errors=$(mktemp) || exit
    trap 'rm -f "$errors"' EXIT
    upstream=${UPSTREAM:-$REMOTE}
    branch_url=$(git remote get-url --push -- "$REMOTE") && base_url=$(git remote get-url -- "$upstream") ||
        stop "Add that remote to $REPO, or name another with --input remote=NAME."
    read_url "$branch_url" "$REMOTE"
    fork=$path
    read_url "$base_url" "$upstream"
    export GIT_OBJECT_DIRECTORY GH_HOST="$host"
    # By its name of today, since it may have been moved.
    api "repos/$path" --jq '"\(.full_name) \(.default_branch)"'
    project=${out% *} default_branch=${out#* } owner=${out%%/*}
    if [ "$fork" != "$path" ]; then api "repos/$fork" --jq .owner.login; owner=$out; fi
}

fetch_commit() { remote_git fetch -q --no-tags --no-write-fetch-head --no-recurse-submodules -- "$1" "$2"; }

# Sets $commit to the tip of a branch, or to nothing if there is no such branch.
fetch_branch() {
    remote_git ls-remote -- "$1" "refs/heads/$2"
    commit=$(printf '%s\n' "$out" | ref=refs/heads/$2 awk '$2 == ENVIRON["ref"] { print $1 }')
    [ -z "$commit" ] || fetch_commit "$1" "$commit"
}

# Sets $base_tip.
fetch_base() {
    fetch_branch "$base_url" "$1"
    base_tip=$commit
    [ -n "$base_tip" ] || stop "$project has no branch $1. Name one with --input base=BRANCH."
}

check_branch() {
    git check-ref-format "refs/heads/$1" || stop "$1 cannot be the name of a branch. Give another with --input branch=NAME."
    if [ "$fork" = "$path" ] && { [ "$1" = "$2" ] || [ "$1" = "$default_branch" ]; }; then
        stop "A pull request needs a branch of its own, and $1 is none. Give another with --input branch=NAME."
    fi
}

# Sets $number, of the open pull request from BRANCH, or else of the latest. A closed one counts, so that none follows it.
find_pull_request() {
    api "repos/$project/pulls" -X GET -f "head=$owner:$BRANCH" -f state=all \
        --jq '(map(select(.state == "open")) + .)[0].number // empty'
    number=$out
}

# Whether the first commit holds the second.
holds() { git merge-base --is-ancestor "$2" "$1" 2>/dev/null; }
push_head() { remote_git push "$@" --no-verify --no-follow-tags --recurse-submodules=no -- "$branch_url" "$HEAD:refs/heads/$BRANCH"; }
commits() { git log --no-show-signature --no-color --reverse --no-merges "$@"; }
title() { printf '%s\n' "${TITLE:-$(commits --format=%s "$base_tip..$HEAD")}" | sed -n 1p; }
