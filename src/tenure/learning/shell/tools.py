"""What mainstream tools are for. These are tables; invocations.py and effects.py apply them."""

from enum import StrEnum


class Job(StrEnum):
    TEST = "test"
    LINT = "lint"
    VET = "vet"
    AUTOFIX = "autofix"
    FORMAT = "format"
    FORMAT_CHECK = "format-check"
    TYPECHECK = "typecheck"
    BUILD = "build"
    CHECK = "check"


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NODE = "javascript typescript"

# For each set of languages, the commands that do each job.
_TOOLS = {
    "python": {
        Job.TEST: "pytest, py.test, unittest, nose2, tox, nox, manage.py test, django test, "
        "django-admin test, hatch test",
        Job.LINT: "ruff check, flake8, pylint",
        Job.FORMAT: "ruff format, black, isort",
        Job.TYPECHECK: "mypy, pyright, basedpyright, ty check",
        Job.BUILD: "uv build, poetry build, hatch build",
    },
    _NODE: {
        Job.TEST: "jest, vitest, vitest run, mocha, ava, playwright test, cypress run, "
        "deno test, node --test, ng test",
        Job.LINT: "eslint, oxlint, biome check, biome lint, deno lint, next lint",
        Job.FORMAT: "prettier, biome format, deno fmt",
        Job.BUILD: "vite build, next build, ng build, webpack",
    },
    "typescript": {Job.TYPECHECK: "tsc, vue-tsc, deno check"},
    "go": {
        Job.TEST: "go test, gotestsum, ginkgo",
        Job.LINT: "golangci-lint run, staticcheck",
        Job.VET: "go vet",
        Job.FORMAT: "go fmt, gofmt, gofumpt, goimports",
        Job.BUILD: "go build",
    },
    "rust": {
        Job.TEST: "cargo test, cargo nextest run",
        Job.LINT: "cargo clippy",
        Job.FORMAT: "cargo fmt",
        Job.TYPECHECK: "cargo check",
        Job.BUILD: "cargo build",
    },
    "ruby": {Job.TEST: "rspec, rails test", Job.LINT: "rubocop, standardrb"},
    "php": {Job.TEST: "phpunit, pest, artisan test", Job.LINT: "phpcs, phpstan analyse"},
    "csharp": {Job.TEST: "dotnet test", Job.FORMAT: "dotnet format", Job.BUILD: "dotnet build"},
    "swift": {Job.TEST: "swift test", Job.LINT: "swiftlint", Job.BUILD: "swift build"},
    "dart": {Job.TEST: "dart test, flutter test", Job.LINT: "dart analyze, flutter analyze"},
    "haskell": {Job.TEST: "cabal test, stack test", Job.BUILD: "cabal build, stack build"},
    "zig": {Job.TEST: "zig build test", Job.BUILD: "zig build"},
    "c cpp": {Job.TEST: "ctest, meson test", Job.BUILD: "cmake --build, meson compile, ninja"},
    "shell": {Job.TEST: "bats", Job.LINT: "shellcheck"},
    "": {Job.TEST: "bazel test", Job.LINT: "pre-commit run", Job.BUILD: "bazel build"},
}
TOOLS = {
    tuple(command.split()): (job, tuple(languages.split()))
    for languages, jobs in _TOOLS.items()
    for job, commands in jobs.items()
    for command in commands.split(", ")
}

# A language's own tool, which its projects do not choose.
TOOLCHAINS = words("go cargo dotnet swift dart flutter zig")

# Programs that run a project's named tasks, with the languages that they imply.
TASK_RUNNERS = {
    runner: tuple(languages.split())
    for languages, runners in {
        "": "make gmake just task mise mage",
        _NODE: "npm pnpm yarn bun deno turbo nx",
        "java": "mvn mvnw gradle gradlew ant",
        "python": "poe invoke pdm hatch pixi",
        "ruby": "rake",
        "php": "composer",
        "elixir": "mix",
        "scala": "sbt",
    }.items()
    for runner in runners.split()
}

# The first job with a word in a task's name is that task's job, so `lint:fix` is an autofix.
TASK_WORDS = {
    Job.AUTOFIX: words("fix autofix"),
    Job.TYPECHECK: words("typecheck typechecks types type tsc mypy"),
    Job.LINT: words("lint vet clippy credo eslint"),
    Job.FORMAT: words("fmt format prettier"),
    Job.BUILD: words("build compile assemble package"),
    Job.TEST: words("test tests runtests unittest pytest spec e2e"),
    Job.CHECK: words("check checks verify ci validate"),
}
# A task with one of these words in its name never ends, or does something besides its job.
OTHER_TASK_WORDS = words("watch dev serve start deploy publish release clean update")
SETUP_WORDS = words(
    "install ci sync restore download tidy vendor deps bootstrap setup init generate gen codegen "
    "proto migrate seed up start trust allow activate use venv rebuild createdb develop prepare"
)
PACKAGE_MANAGERS = words("npm pnpm yarn bun uv poetry pdm cargo go bundle composer apk dotnet")

# A project uses one tool of each family, so taking up another is leaving the first.
FAMILIES = (
    words("npm pnpm yarn bun"),
    words("uv poetry pdm pipenv hatch pixi rye"),
    words("make just task mise mage"),
    words("mvn gradle"),
)
# Other names for the same tool.
ALIASES = {"npx": "npm", "bunx": "bun", "uvx": "uv", "mvnw": "mvn", "gradlew": "gradle"}

# Prefixes that run the next word as a program, inside the project's environment.
LAUNCHERS = frozenset(
    tuple(launcher.split())
    for launcher in (
        *(f"{tool} run" for tool in words("uv poetry pipenv pdm hatch pixi rye conda pipx")),
        *(f"{tool} exec" for tool in words("bundle npm pnpm yarn mise asdf")),
        *words("npx bunx uvx pnpm yarn python php ruby bash sh xvfb-run"),
        "python -m",
        "coverage run -m",
        "go tool",
        *(f"docker{gap}compose {verb}" for gap in " -" for verb in ("run", "exec")),
    )
)

# Any other program is taken to run the check that follows it, unless it only names one. These do:
NAMING_PROGRAMS = words(
    "git gh man info tldr help hash whatis apropos alias unalias kill pkill killall pidof mkdir "
    "chmod chown source . export unset ssh watch watchexec nodemon entr code open bat claude codex"
)
# So does a program that is given one of these words.
NAMING_VERBS = words(
    "install uninstall reinstall add remove rm purge update upgrade show info view list ls why "
    "search help which where pin link unlink enable disable init new create logs stop kill"
)
# And so do these, unless they are given a word that says to run it.
MANAGERS = PACKAGE_MANAGERS | words(
    "pip pipx conda mamba micromamba gem brew apt apt-get apt-cache dpkg dnf yum pacman nix asdf "
    "mise pyenv rustup docker podman kubectl systemctl make"
)
RUNNING_WORDS = words("-- -c --command run exec x dlx")

# Flags whose value picks some of the tests.
SELECTORS = words(
    "-k -m -t -g -run --run -bench -skip --grep --filter --tests --test --testNamePattern "
    "--test-name-pattern --testPathPattern --deselect --ignore --exclude -Dtest"
)
# Flags whose next word is their value, not a target.
VALUED_FLAGS = words(
    "-c -e -f -n -o -p -W -F -tags -timeout -ldflags --build --config --configuration --cov "
    "--extra --features --group --package --project --python --reporter --settings --target --tb "
    "--with --workspace --filter --directory --manifest-path"
)
# Flags that move a task runner to another folder.
FOLDER_FLAGS = words("-C --prefix --cwd --dir --directory")
# With one of these, success says nothing about the job itself.
IDLE_FLAGS = words(
    "-h --help -help --version -version --dry-run --collect-only --co --list -list --listTests "
    "--no-run --watch --passWithNoTests --if-present -DskipTests --exit-zero --showConfig --init"
)
# Flags that change only what is printed, or when a failing run stops.
COSMETIC_FLAG = r"-[vqxs]+|-v\d|-r[aA]|--(verbos\w+|quiet|silent|(no-)?colou?r|tb|no-header)(=.*)?"

# Programs that only look. Their output is somebody's file, not a verdict.
READERS = words(
    ": [ ag awk basename cat cmp column command cut date df diff dirname du echo egrep env false "
    "fd file find grep head jq less ls lsof more nl od pgrep printenv printf ps pwd readlink "
    "realpath rg sed set sleep sort stat tail tee test tr tree true type uname uniq wc whereis "
    "which whoami xargs xxd"
)
# Subcommands that look or move about, whatever their program.
LOOKING_VERBS = words(
    "view list ls log logs show diff status get search info describe checks blame grep help "
    "rev-parse ls-files fetch branch api add checkout switch"
)
GIT_READERS = words("blame branch diff grep log ls-files ls-tree remote rev-parse show status")
EDITORS = words("patch apply_patch mv cp rm rmdir touch ln ed vim nano")
GIT_EDITORS = words("am apply checkout cherry-pick merge pull rebase reset restore stash switch")
RUN_NOTHING = READERS | EDITORS | NAMING_PROGRAMS

LANGUAGE_OF_SUFFIX = {
    suffix: language
    for language, suffixes in {
        "python": ".py",
        "go": ".go",
        "rust": ".rs",
        "typescript": ".ts .tsx",
        "javascript": ".js .jsx .mjs .cjs",
        "java": ".java",
        "kotlin": ".kt",
        "ruby": ".rb",
        "php": ".php",
        "csharp": ".cs",
        "swift": ".swift",
        "c": ".c",
        "cpp": ".cc .cpp",
    }.items()
    for suffix in suffixes.split()
}
