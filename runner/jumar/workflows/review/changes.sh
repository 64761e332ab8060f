# Prints what the commit HEAD changes since it left AGAINST, or the default branch.
#
#   changes.sh HEAD [AGAINST]
set -u
head=$1 against=${2:-}
# A step keeps only the last 64 KiB of its output.
LONGEST_DIFF=40000
LONGEST_LIST=55000

stop() { printf '%s\n' "$@" >&2; exit 1; }
commit_of() { git rev-parse --quiet --verify --end-of-options "$1^{commit}" 2>/dev/null; }
changes() { git -c core.quotePath=false diff --no-color --no-ext-diff --find-renames "$@" "$fork" "$head" --; }

if [ -z "$against" ]; then
    for name in origin/HEAD origin/main origin/master main master trunk; do
        if commit_of "$name" >/dev/null; then against=$name; break; fi
    done
    [ -n "$against" ] || stop 'No default branch was found. Name what to compare with: --input against=REF'
fi
other=$(commit_of "$against") || stop "There is no commit '$against'. Name a branch, tag or commit: --input against=REF"
fork=$(git merge-base "$other" "$head") ||
    stop "$against shares no history with this commit. If the clone is shallow, run: git fetch --unshallow"
if changes --quiet; then
    stop "There is nothing to review: this commit changes nothing since $against." \
        'Use --base BRANCH for another branch, --input against=HEAD~1 for the last commit, or --in-place for uncommitted work.'
fi

printf 'The change is: git diff %s %s\n\nIts commits:\n' "$fork" "$head"
git log --no-color --no-show-signature --max-count=50 --format='%h %<(120,trunc)%s' "$fork..$head" -- | sed 's/ *$//'
printf '\nIts files:\n'
if [ "$(changes --name-only | wc -l)" -gt 100 ]; then
    changes --name-status | head -c $LONGEST_LIST
    printf '\nThe diff is too long to show here. This lists all its files: git diff --name-status %s %s\n' "$fork" "$head"
    exit 0
fi
changes --stat=120
echo
if [ "$(changes | wc -c)" -le $LONGEST_DIFF ]; then
    changes
else
    echo 'The diff is too long to show here.'
fi
