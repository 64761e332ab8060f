# Finds, prepares and runs a project's tests.
#
#   project.sh VERB BASE REPO [TEST [INSTALL]]
#
#   borrow    in setup: gives the steps the virtual environment of REPO, which is the user's own checkout
#   prepare   in setup: installs the dependencies. If that builds the project, Jumar runs it again before later tests
#   baseline  runs the tests before any change, and exits with 78 if they cannot run at all
#   name      only prints the first line of `baseline`, which is the test command
#   test      installs again if the dependencies have changed, and runs the tests
#
# The test command is read from the commit BASE, so that a file that an agent adds cannot pick another test runner.
set -u
CANNOT_RUN=78
DEPENDENCY_FILES='package.json|package-lock.json|pnpm-(lock|workspace).yaml|yarn.lock|bun.lockb?|pyproject.toml'
DEPENDENCY_FILES=$DEPENDENCY_FILES'|setup.(py|cfg)|[^/]*requirements[^/]*.txt|requirements/[^/]*|(uv|poetry|pdm).lock'
DEPENDENCY_FILES=$DEPENDENCY_FILES'|(Pipfile|Gemfile)(.lock)?|mix.(exs|lock)|composer.(json|lock)|go.mod|Cargo.toml'
stop() { printf '%s\n' "$@" >&2; exit $CANNOT_RUN; }

unset base repo tests install
verb=$1 base=$2 repo=$3 tests=${4:-} install=${5:-}
# Jumar gives no file for variables when it runs a setup command again.
if [ "$verb" = prepare ] && [ "${JUMAR_ENV:-}" = /dev/null ]; then verb=prepare_again; fi
# The workflow around this one has done it.
case $verb in borrow | prepare) [ "${JUMAR_PREPARED:-}" != "$PWD" ] || exit 0 ;; esac

read_commit() { base=$1; top=/$(git ls-tree --name-only "$base" | tr '\n' /); }
has() { case $1 in */*) git cat-file -e "$base:$1" 2>/dev/null ;; *) [ "${top#*/"$1"/}" != "$top" ] ;; esac; }
mentions() { pattern=$1; shift; git grep -qE "$pattern" "$base" -- "$@"; }
installed() { command -v "$1" >/dev/null 2>&1; }
tracked() { git -c core.quotePath=false ls-tree -r --name-only "$base"; }
uses_uv() { has uv.lock && installed uv; }
has_python() { tracked | grep -q '\.py$'; }
is_at_base() {
    git diff-tree --quiet "$base" HEAD && [ -z "$(git --no-optional-locks status --porcelain --untracked-files=normal)" ]
}
is_in_place() { [ "$(pwd -P)" = "$(cd "$repo" && pwd -P)" ]; }

node_manager() {
    if has pnpm-lock.yaml || has pnpm-workspace.yaml; then echo pnpm
    elif has yarn.lock; then echo yarn
    elif has bun.lock || has bun.lockb; then echo bun
    else echo npm
    fi
}

# For this script, and from setup for every later step. Jumar keeps them from changing the user's packages.
share() {
    export "$1=$2"
    if [ -n "${JUMAR_ENV:-}" ]; then printf '%s=%s\n' "$1" "$2" >>"$JUMAR_ENV"; fi
}

use_venv() {
    for folder; do
        if [ -x "$folder/bin/python" ]; then share VIRTUAL_ENV "$folder"; share PATH "$folder/bin:$PATH"; return; fi
    done
}

use_node_programs() { if has package.json; then share PATH "$PWD/node_modules/.bin:$PATH"; fi; }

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
    elif has pnpm-workspace.yaml && mentions '"test"[[:space:]]*:' '*/package.json'; then echo 'pnpm -r run test'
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
    if ! has node_modules &&
        { has pnpm-workspace.yaml || mentions '"(dependencies|devDependencies|workspaces)"' package.json; }; then
        case $(node_manager) in
            npm) if has package-lock.json; then echo 'npm ci'; else echo 'npm install --no-package-lock'; fi ;;
            pnpm) if has pnpm-lock.yaml; then echo 'pnpm install --frozen-lockfile'; else echo 'pnpm install --no-lockfile'; fi ;;
            yarn) if has .yarnrc.yml; then echo 'yarn install --immutable'; else echo 'yarn install --frozen-lockfile'; fi ;;
            *) echo "$(node_manager) install --frozen-lockfile" ;;
        esac
    fi
    if uses_uv; then echo 'uv sync --locked'; fi
    # It has rustup fetch the project's toolchain, which it cannot do in the sandbox.
    if { has rust-toolchain.toml || has rust-toolchain; } && installed cargo; then echo 'cargo --version'; fi
    if has mix.exs; then echo 'mix deps.get'; fi
    if has composer.lock && ! has vendor; then echo 'composer install --no-interaction'; fi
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

dependencies() { git ls-tree -r "$1" | grep -E "[[:space:]/]($DEPENDENCY_FILES)\$" | git hash-object --stdin; }
last_install() { git rev-parse --git-path jumar-installed; }

install_dependencies() {
    command=${install:-$(read_commit "$1"; find_install)}
    echo unfinished >"$(last_install)"
    sh -ec "$command" </dev/null && dependencies "$1" >"$(last_install)"
}

# Setup runs outside the sandbox, and a fork or an isolated workspace starts with what agents wrote. So the files are those
# of BASE meanwhile. If that fails, or the dependencies have changed since, the next test run installs in the sandbox.
install_at_base() {
    [ -n "${install:-$(find_install)}" ] || return 0
    index=$(git rev-parse --git-path jumar-index)
    cp -p "$(git rev-parse --git-path index)" "$index" || exit
    in_copy() { GIT_INDEX_FILE=$index git "$@"; }
    in_copy add -A && now=$(in_copy write-tree) && in_copy read-tree --reset -u "$base" || exit
    install_dependencies "$base"
    in_copy read-tree --reset -u "$now" && rm "$index" || exit
}

use_installed() {
    use_venv "$PWD/.venv"
    use_node_programs
    share JUMAR_PREPARED "$PWD"
}

prepare() {
    install_dependencies HEAD || stop "The dependencies could not be installed with: $command" \
        "Give another command with --input install='COMMAND', or --input install=true to skip this."
    use_installed
}

# The packages are there, so this only has the installer run the project's own scripts.
find_build() {
    find_install | while IFS= read -r command; do
        case $command in
            'npm ci') echo 'npm install --no-save --no-audit --no-fund' ;;
            'npm install'*) echo "$command --no-save --no-audit --no-fund" ;;
            pnpm*) echo "$command --config.optimistic-repeat-install=false" ;;
            *--immutable) echo "$command"; echo 'yarn rebuild' ;;
            *) echo "$command" ;;
        esac
    done
}

prepare_again() {
    if has_new_dependencies; then install_again; exit 0; fi
    sh -ec "${install:-$(find_build)}" </dev/null
}

# A borrowed Python has what the base needs. If an addition cannot be had, the tests will show whether that matters.
add_python_packages() {
    # Unless the base is a Python project or a virtual environment is active, pip would change the user's own Python.
    changes=M
    if [ -n "${VIRTUAL_ENV:-}" ] || printf %s "$top" | grep -qE '/(pyproject.toml|setup.(py|cfg)|requirements[^/]*.txt)/'
    then changes=AM
    fi
    git diff --name-only --diff-filter=$changes "$base" HEAD -- '*requirements*.txt' | while IFS= read -r file; do
        pip install -q -r "$file" </dev/null
    done
    git diff --quiet --diff-filter=$changes "$base" HEAD -- pyproject.toml setup.py setup.cfg ||
        pip install -q -e . </dev/null
}

has_new_dependencies() {
    [ "$(dependencies HEAD)" != "$(cat "$(last_install)" 2>/dev/null || dependencies "$base")" ]
}

install_again() {
    if is_in_place || ! has_new_dependencies; then return; fi
    echo 'The dependencies have changed, so they are installed again.'
    install_dependencies HEAD || { echo "They could not be installed with: $command"; exit 1; }
    if [ -z "$install" ] && ! uses_uv; then add_python_packages; fi
}

untracked() { git -c core.quotePath=false ls-files --others --exclude-standard --directory; }

# Jumar leaves Cargo's `target` alone, as a cache. Cargo never removes a program that the project no longer has.
remove_old_programs() {
    if is_in_place || [ ! -f target/CACHEDIR.TAG ]; then return; fi
    for file in target/debug/* target/debug/examples/*; do
        if [ -f "$file" ]; then git clean -fxq -- ":(literal)$file"; fi
    done
    # Nor what a build script made of a file that is gone.
    if tracked | grep -qE '(^|/)build\.rs$' && ! git diff --quiet --no-renames --diff-filter=D "$base" HEAD; then
        git clean -fdxq -- target/debug/build
    fi
}

# What a test run builds is no part of the change. In the user's own checkout a new file may be theirs, so it stays.
run_tests() {
    if is_in_place; then sh -c "$tests"; return; fi
    before=$(untracked)
    sh -c "$tests"
    status=$?
    untracked | while IFS= read -r path; do
        printf '%s\n' "$before" | grep -qxF -e "$path" || git clean -fdq -- ":(literal)$path"
    done
    return $status
}

# Tests that fail, do not compile or do not exist yet may be the very task. A missing tool or package is not.
could_not_start() {
    ends_with() { printf '%s\n' "$output" | tail -n 12 | grep -qE "$1"; }
    ends_with '(^|[ /])(tests?|spec)/[^ :]*: (No such file|not found)' && return 1
    case $1 in 126 | 127) return 0 ;; esac
    ends_with '^make.*(Error 12[67]$|No rule to make target .(test|check).\.)|[Mm]issing script: ' && return 0
    ends_with '^[^ ]*sh: .*not found$' && ends_with 'ELIFECYCLE|ERR_PNPM' && return 0
    ends_with 'python[0-9.]*: No module named [A-Za-z_]+$|pytest.*: error: unrecognized arguments' && return 0
    ends_with 'JAVA_HOME is not set|rustup could not choose|toolchain .* is not installed|linker .* not found' && return 0
    # Not `cargo fetch` in setup: that wants every platform's crates, so it fails offline where the tests would run.
    printf '%s\n' "$output" | grep -qE '^error: failed to (get `.*` as a dependency|download)' && return 0
    for module in $(printf '%s\n' "$output" | sed -n "s/.*ModuleNotFoundError: No module named '\([A-Za-z0-9_]*\)'\$/\1/p"); do
        tracked | grep -qE "(^|/)$module(/|\.py\$)" && continue
        git grep -hiwE "$(package_of "$module")" "$base" -- '*requirements*.txt' pyproject.toml setup.py setup.cfg |
            grep -qvE '^[[:space:]]*(name|packages|py.modules|#)' && return 0
    done
    lacks_ignored_module || lacks_submodule || is_stopped_by_sandbox
}

# No change to the code would make them pass. The sandbox is known by its temporary folder.
is_stopped_by_sandbox() {
    case ${TMPDIR:-} in */jumar-*) ;; *) return 1 ;; esac
    printf '%s\n' "$output" | grep -qF docker-is-blocked-in-this-sandbox && return 0
    printf '%s\n' "$output" | grep -E 'PermissionError|PermissionDenied|EACCES|os error 13|cannot create.*denied' |
        grep -viF -e warn -e "$TMPDIR" -e "$PWD" | grep -qF -e /tmp/ -e "${HOME:-/tmp}/"
}

# A pattern for the name of the package that has this module.
package_of() {
    case $1 in
        PIL) echo pillow ;; bs4) echo beautifulsoup4 ;; cv2) echo opencv ;; sklearn) echo 'scikit.learn' ;;
        *) echo "(py)?$1" ;;
    esac
}

# Such as the _version.py that setuptools-scm writes.
lacks_ignored_module() {
    for module in $(printf '%s\n' "$output" | sed -n -e "s/.*No module named '\([A-Za-z0-9_.]*\)'\$/\1/p" \
        -e "s/.*cannot import name '\([A-Za-z0-9_]*\)' from [a-z ]*'\([A-Za-z0-9_.]*\)'.*/\2.\1/p" | tr . /); do
        for file in "$module.py" "src/$module.py"; do
            if [ ! -e "$file" ] && [ -f "$repo/$file" ] && git -C "$repo" check-ignore -q "$file"; then
                echo "Git ignores $file, so the workspace lacks it. Bring it along with --copy $file"
                return 0
            fi
        done
    done
    return 1
}

lacks_submodule() {
    git ls-tree -r "$base" | grep '^160000' | cut -f 2 | while IFS= read -r path; do
        if [ -z "$(ls -A "$path" 2>/dev/null)" ] && printf '%s\n' "$output" | grep -qF -e "$path/"; then
            echo "The submodule $path is empty. In your checkout, run: git submodule update --init"
        fi
    done | grep .
}

# Only the end of the output is shown, so that the step keeps the first line too.
baseline() {
    log=$(mktemp) || exit
    run_tests >"$log" 2>&1
    status=$? output=$(tail -c 30000 "$log" | sed "s/$(printf '\033')\[[0-9;]*m//g")
    rm -f "$log"
    printf '%s\n' "$output"
    [ $status != 0 ] || exit 0
    could_not_start $status || exit 1
    stop "The tests cannot run at all. Fix the cause above, or give --input install='COMMAND' or test='COMMAND'." \
        'If making them run is the task, add --input baseline=false.'
}

# CI keeps test runners out of watch mode. Python would take an edit of equal size and second for its cached self.
export CI=true NO_COLOR=1 PYTHONDONTWRITEBYTECODE=1
read_commit "$base"
if [ "$verb" = borrow ]; then
    if has_python && ! uses_uv; then use_venv "$repo/.venv" "$repo/venv"; fi
    exit 0
fi
if [ "$verb" = prepare ] && ! is_at_base; then install_at_base; use_installed; exit 0; fi
if is_in_place; then use_venv "$repo/.venv" "$repo/venv"; use_node_programs; fi

# A Python project need not be installed.
sources=
if has_python; then
    if [ -d src ] && [ ! -f src/__init__.py ]; then sources=src; fi
    export PYTHONPATH="${sources:+$PWD/src:}$PWD${PYTHONPATH:+:$PYTHONPATH}"
fi
shown=$tests
if [ -z "$tests" ]; then
    tests=$(find_tests)
    case $tests in py*) shown=${sources:+PYTHONPATH=src }$tests ;; *) shown=$tests ;; esac
fi

case $verb in
    prepare) [ -n "$tests" ] || check; prepare; check ;;
    baseline) said=$(install_again 2>&1) || stop "$said"; check; printf '$ %s\n' "$shown"; baseline ;;
    name) check; printf '$ %s\n' "$shown" ;;
    prepare_again) prepare_again ;;
    test) install_again; remove_old_programs; check; printf '$ %s\n' "$shown"; run_tests ;;
esac
