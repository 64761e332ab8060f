# Finds, prepares and runs a project's tests.
#
#   project.sh prepare|test BASE REPO [TEST [INSTALL]]
#   project.sh ran < RESULT        a Gate: fails if `test` had nothing to run
#
# What to run is read from the commit BASE, so that a file that an agent adds cannot pick another test runner.
# REPO is the user's own checkout. It is only read, for its Python environment.
set -u
NOTHING_TO_RUN=78
stop() { printf '%s\n' "$@" >&2; exit $NOTHING_TO_RUN; }

if [ "$1" = ran ]; then
    if grep -q "\"exit_code\":$NOTHING_TO_RUN,\"output\":\"No test command"; then
        stop 'No test command was found, or its program is not installed.' "Give one with --input test='COMMAND'."
    fi
    exit 0
fi

unset base repo tests
verb=$1 base=$2 repo=$3 tests=${4:-} install=${5:-}
top=/$(git ls-tree --name-only "$base" | tr '\n' /)

has() { case $1 in */*) git cat-file -e "$base:$1" 2>/dev/null ;; *) [ "${top#*/"$1"/}" != "$top" ] ;; esac; }
mentions() { pattern=$1; shift; git grep -qE "$pattern" "$base" -- "$@"; }
installed() { command -v "$1" >/dev/null 2>&1; }
tracked() { git -c core.quotePath=false ls-tree -r --name-only "$base"; }
uses_uv() { has uv.lock && installed uv; }

node_manager() {
    if has pnpm-lock.yaml; then echo pnpm
    elif has yarn.lock; then echo yarn
    elif has bun.lock || has bun.lockb; then echo bun
    else echo npm
    fi
}

# A fresh worktree has no virtual environment, so it borrows the user's.
borrow_python() {
    for folder in "$PWD/.venv" "$repo/.venv" "$repo/venv"; do
        if [ -x "$folder/bin/python" ]; then PATH=$folder/bin:$PATH; break; fi
    done
    installed python3 || return 0
    # An editable install points at the user's checkout, whose code would be tested in place of this one's.
    moved=$(python3 -I -c '
import os, sys
repo, prefix = (os.path.realpath(path) + "/" for path in (sys.argv[1], sys.prefix))
for path in (os.path.realpath(path) + "/" for path in sys.path):
    if path.startswith(repo) and not path.startswith(prefix):
        print(os.path.join(os.getcwd(), path[len(repo):]), end=":")' "$repo")
    if [ -d src ] && [ ! -f src/__init__.py ]; then moved=$moved$PWD/src:; fi
    export PYTHONPATH="$moved$PWD${PYTHONPATH:+:$PYTHONPATH}"
}

python_tests() {
    first=$(tracked | grep -E '(^|/)(test[^/]*|[^/]*_test)\.py$' | sed -n 1p)
    [ -n "$first" ] || return 0
    python=python3
    if uses_uv; then python='uv run --locked python'; fi
    if mentions pytest '*.py' '*.toml' '*.ini' '*.cfg' '*requirements*.txt' ||
        ! mentions 'unittest|TestCase' '*test*.py'; then
        if uses_uv || python3 -c 'import pytest' 2>/dev/null; then echo "$python -m pytest"; else echo pytest; fi
    elif has manage.py; then echo "$python manage.py test"
    elif has tests && ! has tests/__init__.py; then echo "$python -m unittest discover -s tests"
    elif has test && ! has test/__init__.py; then echo "$python -m unittest discover -s test"
    # Discovery passes, having run nothing, when the tests lie in a folder that is no package.
    elif [ "${first%%/*}" = "$first" ] || has "${first%%/*}/__init__.py"; then echo "$python -m unittest discover"
    fi
}

find_tests() {
    if mentions '^test[[:space:]]*:([^=]|$)' Makefile makefile GNUmakefile; then echo 'make test'
    elif mentions '^test[[:space:]]*:([^=]|$)' justfile Justfile; then echo 'just test'
    elif mentions '"test"[[:space:]]*:' package.json && ! mentions 'no test specified' package.json; then
        echo "$(node_manager) run test"
    elif has Cargo.toml && has Cargo.lock; then echo 'cargo test --workspace --locked'
    elif has Cargo.toml; then echo 'cargo test --workspace'
    elif has go.mod; then echo 'go test ./...'
    elif has mvnw; then echo './mvnw -B -q test'
    elif has pom.xml; then echo 'mvn -B -q test'
    elif has gradlew; then echo './gradlew --no-daemon test'
    elif has build.gradle || has build.gradle.kts; then echo 'gradle --no-daemon test'
    elif has Gemfile && has spec; then echo 'bundle exec rspec'
    elif has Gemfile && has Rakefile; then echo 'bundle exec rake test'
    elif has mix.exs; then echo 'mix test'
    elif has Package.swift; then echo 'swift test'
    elif has deno.json || has deno.jsonc; then echo 'deno test'
    elif has phpunit.xml || has phpunit.xml.dist; then echo 'vendor/bin/phpunit'
    elif printf %s "$top" | grep -qE '\.(sln|slnx|csproj)/'; then echo 'dotnet test'
    elif mentions '^check[[:space:]]*:([^=]|$)' Makefile makefile GNUmakefile; then echo 'make check'
    else python_tests
    fi
}

# Each of these leaves the lock file as it is.
find_install() {
    if mentions '"(dependencies|devDependencies|workspaces)"' package.json && [ ! -d node_modules ]; then
        case $(node_manager) in
            npm) if has package-lock.json; then echo 'npm ci'; else echo 'npm install --no-package-lock'; fi ;;
            yarn) if has .yarnrc.yml; then echo 'yarn install --immutable'; else echo 'yarn install --frozen-lockfile'; fi ;;
            *) echo "$(node_manager) install --frozen-lockfile" ;;
        esac
    fi
    if uses_uv; then echo 'uv sync --locked'; fi
    if has mix.exs; then echo 'mix deps.get'; fi
    if has composer.lock && [ ! -d vendor ]; then echo 'composer install --no-interaction'; fi
}

check() {
    [ -n "$tests" ] || stop 'No test command was found in this repository.' \
        "Give one with --input test='COMMAND', or --input test=true to go without tests."
    program=${tests%%[[:space:]]*}
    case $program in
        '' | *[!A-Za-z0-9_.-]*) ;;
        *) installed "$program" || stop "No test command can run: $program is not installed, and \`$tests\` needs it." \
            "Install it, or give another command with --input test='COMMAND'." ;;
    esac
}

prepare() {
    install=${install:-$(find_install)}
    sh -ec "$install" </dev/null || stop "The dependencies could not be installed with: $install" \
        "Give another command with --input install='COMMAND', or --input install=true to skip this."
    if [ -x .venv/bin/python ]; then PATH=$PWD/.venv/bin:$PATH; fi
}

untracked() { git -c core.quotePath=false ls-files --others --exclude-standard --directory; }

# What a test run builds is no part of the change. In the user's own checkout a new file may be theirs, so it stays.
run_tests() {
    printf '$ %s\n' "$tests"
    if [ "$(pwd -P)" = "$(cd "$repo" && pwd -P)" ]; then exec sh -c "$tests"; fi
    before=$(untracked)
    sh -c "$tests"
    status=$?
    untracked | while IFS= read -r path; do
        printf '%s\n' "$before" | grep -qxF -e "$path" || git clean -fdq -- ":(literal)$path"
    done
    exit $status
}

# CI keeps test runners out of watch mode. Python would take an edit of equal size and second for its cached self.
export CI=true NO_COLOR=1 PYTHONDONTWRITEBYTECODE=1
if has package.json; then PATH=$PWD/node_modules/.bin:$PATH; fi
if tracked | grep -q '\.py$'; then borrow_python; fi
tests=${tests:-$(find_tests)}

case $verb in
    prepare) [ -n "$tests" ] || check; prepare; check ;;
    test) check; run_tests ;;
esac
