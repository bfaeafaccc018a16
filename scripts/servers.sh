# shellcheck shell=bash
# Private database servers on free loopback ports. They stop, and their files go, when ./x ends.
# One named by HEADRACE_TEST_MYSQL_URL, _MARIADB_URL, _POSTGRES_URL, _MONGODB_URL or _S3_URL is used
# as it is.
# HEADRACE_TEST_CA then names the PEM file of the authority that signed its TLS certificate.

servers_dir=
server_ids=()
server_logs=()
ready_patterns=()

stop_servers() {
  if ((${#server_ids[@]})); then
    # It would answer the other signal with a core dump.
    [[ -z ${mongodb_id:-} ]] || kill -KILL "$mongodb_id" 2>/dev/null || true
    kill -QUIT "${server_ids[@]}" 2>/dev/null || true
    wait "${server_ids[@]}" 2>/dev/null || true
  fi
  rm -rf "$servers_dir"
}

make_servers_dir() {
  [[ -z $servers_dir ]] || return 0
  servers_dir=$(mktemp -d)
  chmod 711 "$servers_dir"
  trap stop_servers EXIT
}

free_port() {
  node -e 'const s = require("net").createServer().listen(0, "127.0.0.1", () => {
    console.log(String(s.address().port)); s.close(); })'
}

random_password() { od -An -N16 -tx1 /dev/urandom | tr -d ' \n'; }

server_failed() {
  cat "$1" >&2
  echo "error: a test server did not start; its log is above" >&2
  exit 1
}

# expect_server LOG PATTERN: notes what the server started last logs once it is ready.
expect_server() { server_ids+=("$!") server_logs+=("$1") ready_patterns+=("$2"); }

await_servers() {
  local deadline=$((SECONDS + 180)) index log
  for index in "${!server_ids[@]}"; do
    log=${server_logs[index]}
    until grep -qs "${ready_patterns[index]}" "$log"; do
      if ! kill -0 "${server_ids[index]}" 2>/dev/null || ((SECONDS > deadline)); then
        server_failed "$log"
      fi
      sleep 0.1
    done
  done
}

# give_certificate FOLDER: puts server.crt and server.key there, signed by a throw-away authority.
# The certificate names 127.0.0.1 alone, so that tests can use localhost as a wrong name.
give_certificate() {
  local ca=$servers_dir/ca log=$servers_dir/openssl.log
  local new=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30)
  command -v openssl >/dev/null || install_debian openssl
  if [[ ! -e $ca.crt ]]; then
    "${new[@]}" -subj /CN=authority -keyout "$ca.key" -out "$ca.crt" 2>"$log" ||
      server_failed "$log"
    cat "$ca.crt" ${HEADRACE_TEST_CA:+"$HEADRACE_TEST_CA"} >"$servers_dir/trusted.crt"
    export HEADRACE_TEST_CA=$servers_dir/trusted.crt
  fi
  "${new[@]}" -subj /CN=server -CA "$ca.crt" -CAkey "$ca.key" \
    -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1 \
    -keyout "$1/server.key" -out "$1/server.crt" 2>"$log" || server_failed "$log"
}

# need_seed PROGRAM: sets `seed` to a new server's data folder, which is made once and then copied.
need_seed() {
  local version
  version=$("$1" --version)
  seed=${cache:?}/seed-$(cksum <<<"$version" | cut -d ' ' -f 1)
  [[ ! -d $seed ]] || return 0
  local fresh log=$servers_dir/seed.log
  fresh=$(mktemp -d "$seed.XXXXXX")
  local options=(--no-defaults --user="$(id -un)" --datadir="$fresh")
  if [[ $version == *MariaDB* ]]; then
    mariadb-install-db "${options[@]}" --skip-test-db --innodb-log-file-size=8M
  else
    "$1" "${options[@]}" --initialize-insecure --innodb-redo-log-capacity=8M
  fi >"$log" 2>&1 || server_failed "$log"
  # Each copy makes an identity of its own.
  rm -f "$fresh/auto.cnf"
  mv -T "$fresh" "$seed" 2>/dev/null || rm -rf "$fresh"
}

# launch_mysql_kind VARIABLE PROGRAM [SERVER OPTIONS]
launch_mysql_kind() {
  local variable=$1 program=$2 home=$servers_dir/${2##*/} port password
  shift 2
  port=$(free_port) password=$(random_password)
  mkdir -m 700 "$home"
  give_certificate "$home"
  cp -r "$seed" "$home/data"
  cat >"$home/init.sql" <<SQL
CREATE USER 'tester'@'%' IDENTIFIED BY '$password';
GRANT ALL ON *.* TO 'tester'@'%' WITH GRANT OPTION;
SQL
  "$program" --no-defaults --user="$(id -un)" --datadir="$home/data" --tmpdir="$home" \
    --ssl-cert="$home/server.crt" --ssl-key="$home/server.key" \
    --bind-address=127.0.0.1 --port="$port" --socket="$home/socket" \
    --init-file="$home/init.sql" --skip-name-resolve --max-connections=500 \
    --innodb-flush-log-at-trx-commit=0 --sync-binlog=0 "$@" >"$home.log" 2>&1 &
  expect_server "$home.log" "port: $port"
  export "$variable=mysql://tester:$password@127.0.0.1:$port"
}

# launch_mysql [SERVER OPTIONS]. Tests that need a server to themselves start one from the seed.
launch_mysql() {
  make_servers_dir
  need_mysqld
  need_seed "${mysqld:?}"
  export HEADRACE_TEST_MYSQLD=$mysqld HEADRACE_TEST_MYSQL_SEED=$seed
  [[ -n ${HEADRACE_TEST_MYSQL_URL:-} ]] ||
    launch_mysql_kind HEADRACE_TEST_MYSQL_URL "$mysqld" --mysqlx=OFF "$@"
}

launch_mariadb() {
  make_servers_dir
  need_mariadbd
  need_seed "${mariadbd:?}"
  export HEADRACE_TEST_MARIADBD=$mariadbd HEADRACE_TEST_MARIADB_SEED=$seed
  [[ -n ${HEADRACE_TEST_MARIADB_URL:-} ]] ||
    launch_mysql_kind HEADRACE_TEST_MARIADB_URL "$mariadbd" \
      --log-bin=binlog --binlog-format=ROW --server-id=1
}

# launch_postgres [SERVER OPTIONS]
# A password's SCRAM verifier of one round. The usual 4,096 are most of a debug build's time to connect.
quick_verifier() {
  node -e 'const c = require("crypto"), salt = c.randomBytes(16), text = (b) => b.toString("base64");
    const key = (name) => c.createHmac("sha256", c.pbkdf2Sync(process.argv[1], salt, 1, 32, "sha256"))
      .update(name).digest();
    const stored = c.createHash("sha256").update(key("Client Key")).digest();
    const keys = text(stored) + ":" + text(key("Server Key"));
    console.log(["SCRAM-SHA-256", "1:" + text(salt), keys].join("$"));' "$1"
}

launch_postgres() {
  make_servers_dir
  [[ -z ${HEADRACE_TEST_POSTGRES_URL:-} ]] || return 0
  need_postgres
  local home=$servers_dir/postgres log=$servers_dir/postgres.log port password
  local as_owner=(env --chdir="$home")
  port=$(free_port) password=$(random_password)
  mkdir -m 700 "$home"
  quick_verifier "$password" >"$home/password"
  give_certificate "$home"
  # PostgreSQL refuses to run as root.
  if [[ $EUID == 0 ]]; then
    chown -R nobody "$home"
    as_owner+=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)
  fi
  "${as_owner[@]}" "${postgres_bin:?}/initdb" --no-sync --encoding=UTF8 --no-locale \
    --username=tester --pwfile=password --auth=scram-sha-256 data >"$log" 2>&1 ||
    server_failed "$log"
  "${as_owner[@]}" "$postgres_bin/postgres" -D data -h 127.0.0.1 -p "$port" -k '' \
    -c ssl=on -c ssl_cert_file="$home/server.crt" -c ssl_key_file="$home/server.key" \
    -c wal_level=logical -c max_replication_slots=100 -c max_wal_senders=100 \
    -c fsync=off -c max_connections=300 "$@" >"$log" 2>&1 &
  expect_server "$log" "ready to accept connections"
  export HEADRACE_TEST_POSTGRES_URL=postgres://tester:$password@127.0.0.1:$port/postgres
}

launch_minio() {
  make_servers_dir
  [[ -z ${HEADRACE_TEST_S3_URL:-} ]] || return 0
  need_minio
  local home=$servers_dir/minio log=$servers_dir/minio.log port password
  port=$(free_port) password=$(random_password)
  mkdir -m 700 "$home"
  env -i HOME="$home" MINIO_ROOT_USER=tester MINIO_ROOT_PASSWORD="$password" \
    MINIO_BROWSER=off MINIO_UPDATE=off MINIO_CALLHOME_ENABLE=off MINIO_DRIVE_SYNC=off \
    "${minio:?}" server --address "127.0.0.1:$port" "$home/data" >"$log" 2>&1 &
  expect_server "$log" "API: http"
  export HEADRACE_TEST_S3_URL=http://tester:$password@127.0.0.1:$port
}

# A replica set of one member, which `initiate_mongodb` sets up once it listens.
launch_mongodb() {
  make_servers_dir
  [[ -z ${HEADRACE_TEST_MONGODB_URL:-} ]] || return 0
  need_mongod
  need_python_env test scripts/requirements.txt
  local home=$servers_dir/mongodb log=$servers_dir/mongodb.log port
  port=$(free_port)
  mkdir -m 700 "$home" "$home/data"
  give_certificate "$home"
  cat "$home/server.crt" "$home/server.key" >"$home/server.pem"
  (umask 077 && random_password >"$home/members.key")
  "${mongod:?}" --dbpath "$home/data" --bind_ip 127.0.0.1 --port "$port" --nounixsocket \
    --replSet tests --keyFile "$home/members.key" --tlsMode allowTLS \
    --tlsCertificateKeyFile "$home/server.pem" --tlsCAFile "$HEADRACE_TEST_CA" \
    --tlsAllowConnectionsWithoutCertificates --setParameter enableTestCommands=1 \
    --setParameter diagnosticDataCollectionEnabled=false --quiet "$@" >"$log" 2>&1 &
  expect_server "$log" "Waiting for connections"
  mongodb_id=$! new_mongodb_url=mongodb://tester:$(random_password)@127.0.0.1:$port
}

initiate_mongodb() {
  [[ -n ${new_mongodb_url:-} ]] || return 0
  export HEADRACE_TEST_MONGODB_URL=$new_mongodb_url
  new_mongodb_url=
  "${test_python:?}" scripts/initiate_mongodb.py || server_failed "$servers_dir/mongodb.log"
}

start_mongodb() {
  launch_mongodb "$@"
  await_servers
  initiate_mongodb
}

start_mysql() {
  launch_mysql "$@"
  await_servers
}

start_postgres() {
  launch_postgres "$@"
  await_servers
}

start_servers() {
  launch_mysql
  launch_mariadb
  launch_minio
  launch_postgres
  launch_mongodb --wiredTigerCacheSizeGB 0.5
  need_sshd
  await_servers
  initiate_mongodb
}
