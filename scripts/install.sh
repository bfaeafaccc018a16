# shellcheck shell=bash
# Each `need_` function installs something that is missing, or stops with the line that would.

test_python=${cache:?}/python-test/bin/python

have() { command -v "$1" >/dev/null; }

stop_with_fix() {
  printf 'error: %s\nTo fix it, run:\n  %s\n' "$1" "$2" >&2
  exit 1
}

install_debian() {
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  [[ $EUID == 0 ]] || as_root=(sudo --non-interactive "${as_root[@]}")
  echo "Installing $*" >&2
  {
    have apt-get &&
      "${as_root[@]}" apt-get update -qq &&
      "${as_root[@]}" apt-get install -y -qq --no-install-recommends "$@"
  } >&2 || stop_with_fix "could not install $*" "sudo apt-get install $*"
}

need_program() { have "$1" || install_debian "$1"; }

need_wasm_target() {
  local target=wasm32-unknown-unknown
  [[ -d $(rustc --print target-libdir --target $target) ]] || rustup target add $target ||
    stop_with_fix "Rust's WebAssembly target is missing" "rustup target add $target"
}

# need_python_env NAME REQUIREMENTS
need_python_env() {
  local folder=$cache/python-$1
  ! cmp -s "$2" "$folder/requirements.txt" || return 0
  python3 -c 'import ensurepip' 2>/dev/null || install_debian python3-venv
  {
    python3 -m venv --clear "$folder" && "$folder/bin/pip" install --quiet -r "$2"
  } || stop_with_fix "could not install Python packages" "$folder/bin/pip install -r $2"
  cp "$2" "$folder/requirements.txt"
}

need_npm_packages() {
  ! cmp -s "$1/package-lock.json" "$1/node_modules/.installed-lock" || return 0
  npm --prefix "$1" ci --no-audit --no-fund --silent ||
    stop_with_fix "could not install npm packages" "npm --prefix $1 ci"
  cp "$1/package-lock.json" "$1/node_modules/.installed-lock"
}

need_linters() {
  { cargo fmt --version && cargo clippy --version; } >/dev/null 2>&1 ||
    rustup component add rustfmt clippy ||
    stop_with_fix "rustfmt or clippy is missing" "rustup component add rustfmt clippy"
  local leptosfmt=(cargo install --locked --debug --root "$cache/tools" leptosfmt@0.1.33)
  have leptosfmt || env -u CARGO_TARGET_DIR "${leptosfmt[@]}" ||
    stop_with_fix "could not install leptosfmt" "${leptosfmt[*]}"
  need_program shellcheck
  need_python_env test scripts/requirements.txt
  need_npm_packages end2end
  need_npm_packages app/assets
}

need_test_tools() {
  need_program strace
  need_python_env test scripts/requirements.txt
  export HEADRACE_TEST_PYTHON=$test_python
}

need_browser() {
  [[ -n ${HEADRACE_TEST_CHROMIUM:-} ]] || have chromium || need_program chromium-headless-shell
  need_npm_packages end2end
}

# Sets `mysqld` to a MySQL server. MariaDB installs one of that name too, which is passed over.
need_mysqld() {
  local conda=(micromamba create -y -q -p "$cache/mysql" -c conda-forge mysql-server=8.4)
  find_mysqld() {
    local PATH=$PATH:$cache/mysql/bin:/usr/sbin found
    while read -r found; do
      [[ $("$found" --version) == *MariaDB* ]] || { echo "$found" && return; }
    done < <(type -aP mysqld)
    return 1
  }
  find_mysqld >/dev/null || { have micromamba && "${conda[@]}" >&2; } ||
    stop_with_fix "MySQL is missing: install it, or micromamba" "${conda[*]}"
  mysqld=$(find_mysqld)
}

# Sets `mariadbd` to a MariaDB server.
need_mariadbd() {
  find_mariadbd() {
    local PATH=$PATH:/usr/sbin
    command -v mariadbd
  }
  find_mariadbd >/dev/null || install_debian mariadb-server-core mariadb-client-core
  mariadbd=$(find_mariadbd)
}

# Sets `postgres_bin` to the folder of PostgreSQL's programs.
need_postgres() {
  find_initdb() {
    command -v initdb || printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -V | tail -n 1
  }
  [[ -x $(find_initdb) ]] || install_debian postgresql
  postgres_bin=$(dirname "$(readlink -f "$(find_initdb)")")
}

# Sets `mongod` to a MongoDB server.
need_mongod() {
  local conda=(micromamba create -y -q -p "$cache/mongodb" -c conda-forge mongodb)
  find_mongod() {
    local PATH=$PATH:$cache/mongodb/bin
    command -v mongod
  }
  find_mongod >/dev/null || { have micromamba && "${conda[@]}" >&2; } ||
    stop_with_fix "MongoDB is missing: install it, or set HEADRACE_TEST_MONGODB_URL" "${conda[*]}"
  mongod=$(find_mongod)
}

# Tests start SSH servers of their own.
need_sshd() {
  find_sshd() {
    local PATH=$PATH:/usr/sbin
    command -v sshd
  }
  find_sshd >/dev/null || install_debian openssh-server
  # As root it needs this empty folder, which otherwise its service makes.
  [[ $EUID != 0 ]] || mkdir -p /run/sshd
  HEADRACE_TEST_SSHD=$(find_sshd)
  export HEADRACE_TEST_SSHD
}

# Sets `minio` to a MinIO server.
need_minio() {
  local conda=(micromamba create -y -q -p "$cache/minio" -c conda-forge minio-server)
  find_minio() {
    local PATH=$PATH:$cache/minio/bin
    command -v minio
  }
  find_minio >/dev/null || { have micromamba && "${conda[@]}" >&2; } ||
    stop_with_fix "MinIO is missing: install it, or set HEADRACE_TEST_S3_URL" "${conda[*]}"
  minio=$(find_minio)
}
