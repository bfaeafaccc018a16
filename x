#!/usr/bin/env bash
set -euo pipefail

usage() {
  cat <<'TEXT'
./x run [--release] [serve options]   build, then serve the console
./x test                              install what is missing, then run every check and test
./x bench [PART] [options]            time one part of docs/benchmarks.md, or all

./x build                             make the debug build
./x fmt                               format all code
./x lint                              check formatting, lints and types
./x clippy CRATE|server|wasm          lint one part
./x unit CRATE|server [FILTER]        run one part's Rust tests
./x e2e [playwright options]          run the browser tests
./x servers COMMAND...                run a command with private database and S3 servers
./x cargo ARGUMENTS...                run cargo with this script's cache and flags
TEXT
}

root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# Outside the checkout, so that a clean clone reuses what is built and installed.
cache=${HEADRACE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/headrace}
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$cache/target}
export PATH=$PATH:$cache/tools/bin
# Tests spend much of their time waiting for servers.
export RUST_TEST_THREADS=${RUST_TEST_THREADS:-$((2 * $(nproc)))}
mkdir -p "$cache"

# shellcheck source=scripts/install.sh
source "$root/scripts/install.sh"
# shellcheck source=scripts/servers.sh
source "$root/scripts/servers.sh"

step() { printf '\n== %s\n' "$*" >&2; }

# Cargo goes by paths and file times, so it would build all our crates anew for each clone, or take
# another clone's build for this one's. In one copy, only files whose content differs are newer.
cargo_in_copy() (
  need_program rsync
  exec 9>"$cache/source.lock"
  flock 9
  rsync -rlp --checksum --delete --exclude .git --filter ':- .gitignore' "$root/" "$cache/source/"
  cd "$cache/source"
  cargo "$@" 9>&- || exit
  cmp -s Cargo.lock "$root/Cargo.lock" || cp Cargo.lock "$root/"
)

# Erasing Leptos's component types makes the console compile several times faster.
dev_cargo() { RUSTFLAGS="--cfg erase_components" cargo_in_copy "$@"; }

# Asking for examples gives every dependency the features that it has in tests, so it is built once.
dev_build() { dev_cargo build --bins --examples "$@"; }

wasm_clippy() {
  CARGO_TARGET_DIR=$CARGO_TARGET_DIR/console dev_cargo clippy \
    -p headrace-frontend -p headrace-app --target wasm32-unknown-unknown "$@"
}

views() { leptosfmt --quiet "$@" app/src; }

lint() {
  need_wasm_target
  need_linters
  step "Formatting"
  cargo fmt --all --check
  views --check
  step "Shell, Python and TypeScript"
  shellcheck --external-sources --check-sourced x .ci/run
  "$test_python" -m ruff format --no-cache --check .
  "$test_python" -m ruff check --no-cache .
  "$test_python" -m mypy --cache-dir "$cache/mypy" bench
  npm --prefix end2end run --silent check
  step "Clippy, native"
  dev_cargo clippy --locked --workspace --all-targets -- -D warnings
  step "Clippy, WebAssembly"
  wasm_clippy --all-targets -- -D warnings
}

# Naming the server too keeps every dependency's features as in a full build, so nothing recompiles.
unit() {
  local part=$1 targets
  shift
  if [[ $part == server ]]; then
    targets=(--bins --tests)
  else
    targets=(-p "headrace-$part" --lib)
    [[ ! -d crates/$part/tests ]] || targets+=(--test "$part")
  fi
  dev_cargo test -p headrace "${targets[@]}" --no-run
  need_test_tools
  start_servers
  dev_cargo test -p headrace "${targets[@]}" --no-fail-fast -- "$@"
}

browser_tests() {
  need_browser
  # A copy, so that a build meanwhile doesn't replace the program under test.
  cp "${HEADRACE_BIN:-$CARGO_TARGET_DIR/debug/headrace}" "$servers_dir/headrace"
  export HEADRACE_BIN=$servers_dir/headrace
  (cd end2end && npx --no-install playwright test "$@")
}

bench() {
  local part=$1
  shift
  case $part in
    loads | streams | database_sync | shards | increments | quality)
      local mysql_options=(--innodb-buffer-pool-size=3G)
      [[ $part == streams ]] || mysql_options+=(--skip-log-bin)
      start_mysql "${mysql_options[@]}"
      start_postgres -c shared_buffers=1GB -c max_wal_size=4GB
      ;;
    mongo) start_mongodb --wiredTigerCacheSizeGB 3 ;;
    lakes)
      launch_minio
      await_servers
      ;;
    bucket)
      launch_minio
      start_mysql --innodb-buffer-pool-size=3G --skip-log-bin
      start_postgres
      ;;
    dispatch) start_postgres -c shared_buffers=1GB -c max_wal_size=4GB ;;
    queries | workflows | kafka | rest | policies | lineage | ballista) ;;
    canvas)
      make_servers_dir
      HEADRACE_SPECS=bench HEADRACE_BIN=$CARGO_TARGET_DIR/release/headrace browser_tests "$@"
      return
      ;;
    *)
      usage >&2
      exit 2
      ;;
  esac
  "$cache/python-bench/bin/python" "bench/$part.py" --binary "$CARGO_TARGET_DIR/release/headrace" "$@"
}

command=${1:-help}
shift || true
cd "$root"
case $command in
  run)
    need_wasm_target
    if [[ ${1:-} == --release ]]; then
      shift
      cargo_in_copy build --locked --release
      exec "$CARGO_TARGET_DIR/release/headrace" serve "$@"
    fi
    dev_build --locked
    echo "This build is quick to compile and slow to run. For real loads: ./x run --release" >&2
    exec "$CARGO_TARGET_DIR/debug/headrace" serve "$@"
    ;;
  build) dev_build ;;
  test)
    lint
    step "Rust tests"
    dev_cargo test --locked --workspace --no-run
    need_test_tools
    start_servers
    dev_cargo test --locked --workspace --no-fail-fast
    step "TPC-H's answers beside DuckDB's"
    "$test_python" -B bench/queries.py --binary "$CARGO_TARGET_DIR/debug/headrace" \
      --cases answers --scale 0.02
    step "TPC-H's answers on Ballista"
    "$test_python" -B bench/ballista.py --binary "$CARGO_TARGET_DIR/debug/headrace" \
      --scale 0.01 --rounds 1
    step "Browser tests"
    browser_tests
    ;;
  bench)
    need_wasm_target
    need_python_env bench bench/requirements.txt
    cargo_in_copy build --locked --release
    if (($#)); then
      bench "$@"
    else
      # Each has servers of its own.
      for part in workflows canvas queries loads streams database_sync shards increments \
        mongo kafka rest lakes quality policies lineage dispatch bucket ballista; do
        (bench "$part")
      done
    fi
    ;;
  fmt)
    need_linters
    cargo fmt --all
    views
    "$test_python" -m ruff format --no-cache .
    npm --prefix end2end run --silent format
    ;;
  lint) lint ;;
  clippy)
    case ${1:?name a crate, server or wasm} in
      wasm) wasm_clippy ;;
      server) dev_cargo clippy -p headrace --all-targets ;;
      *) dev_cargo clippy -p headrace -p "headrace-$1" --lib --examples ;;
    esac
    ;;
  unit) unit "$@" ;;
  e2e)
    need_wasm_target
    [[ -n ${HEADRACE_BIN:-} ]] || dev_build
    start_servers
    browser_tests "$@"
    ;;
  servers)
    start_servers
    "$@"
    ;;
  cargo) dev_cargo "$@" ;;
  help | -h | --help) usage ;;
  *)
    usage >&2
    exit 2
    ;;
esac
