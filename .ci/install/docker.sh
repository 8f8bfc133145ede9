# Sourced by .ci/run, as root on Debian 12: starts a Docker engine of our own, builds the test images
# without a registry, and exports DOCKER_HOST. Whatever is already in place is reused.

pawl_ci_state="${XDG_CACHE_HOME:-$HOME/.cache}/pawl-ci"
export DOCKER_HOST="unix://$pawl_ci_state/docker.sock"

pawl_install_packages() {
  command -v dockerd >/dev/null && command -v mmdebstrap >/dev/null && return
  apt-get update -qq &&
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends docker.io mmdebstrap
}

pawl_start_docker() {
  docker version >/dev/null 2>&1 && return
  # After a reboot the recorded pids may belong to anything, and dockerd would refuse to start.
  if ! grep -qsF -- "$pawl_ci_state/data" "/proc/$(cat "$pawl_ci_state/pid" 2>/dev/null)/cmdline"; then
    rm -f "$pawl_ci_state/pid" "$pawl_ci_state/docker.sock" "$pawl_ci_state/exec/containerd/containerd.pid"
    # The last four flags leave the machine's network alone.
    setsid dockerd -H "$DOCKER_HOST" --data-root "$pawl_ci_state/data" --exec-root "$pawl_ci_state/exec" \
      --pidfile "$pawl_ci_state/pid" --bridge=none --iptables=false --ip-forward=false --ip-masq=false \
      </dev/null >"$pawl_ci_state/dockerd.log" 2>&1 9>&- &
  fi
  for _ in $(seq 300); do
    docker version >/dev/null 2>&1 && return
    sleep 0.2
  done
  echo "dockerd did not start:" >&2
  tail -n 20 "$pawl_ci_state/dockerd.log" >&2
  return 1
}

# Fills the folder $1 with a minimal Debian, git, make, and the libatomic that Node needs.
pawl_bootstrap() {
  local mirror
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Release: bookworm' | head -n 1)
  rm -rf --one-file-system "$1"
  mmdebstrap --quiet --variant=apt --include=git,ca-certificates,procps,make,libatomic1 --dpkgopt=force-unsafe-io \
    --dpkgopt=path-exclude=/usr/share/{doc,man,locale}/'*' --skip=cleanup/apt/lists bookworm "$1" $mirror
}

pawl_add_python() {
  DEBIAN_FRONTEND=noninteractive chroot "$1" apt-get install -y -qq --no-install-recommends \
    python3 python3-{venv,pip,setuptools,wheel,pytest} >"$pawl_ci_state/python.log" 2>&1 || {
    tail -n 20 "$pawl_ci_state/python.log" >&2
    return 1
  }
}

# Adds this machine's node and npm to the folder $1, with the certificates that its registry needs.
pawl_add_node() {
  local cafile
  cafile=$(npm config get cafile)
  [ -f "$cafile" ] || cafile=/etc/ssl/certs/ca-certificates.crt
  mkdir -p "$1/usr/local/lib/node_modules" &&
    cp -L "$(node -p process.execPath)" "$1/usr/local/bin/node" &&
    cp -a "$(dirname "$(dirname "$(readlink -f "$(command -v npm)")")")" "$1/usr/local/lib/node_modules/npm" &&
    ln -s ../lib/node_modules/npm/bin/npm-cli.js "$1/usr/local/bin/npm" &&
    ln -s ../lib/node_modules/npm/bin/npx-cli.js "$1/usr/local/bin/npx" &&
    cp -L "$cafile" "$1/etc/ssl/registry-ca.pem"
}

# Imports the folder $1 as the image $2, with the further arguments given to `docker import`.
pawl_import() {
  tar -C "$1" --exclude='./var/*/apt/*/*' -c . | docker import -c 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' \
    "${@:3}" - "$2" >/dev/null
}

pawl_build_images() {
  local root="$pawl_ci_state/rootfs" trust='ENV NODE_EXTRA_CA_CERTS=/etc/ssl/registry-ca.pem'
  docker image inspect pawl-test-{bare,node,python} >/dev/null 2>&1 && return
  pawl_bootstrap "$root" && pawl_import "$root" pawl-test-bare &&
    pawl_add_node "$root" && pawl_import "$root" pawl-test-node -c "$trust" &&
    pawl_add_python "$root" && pawl_import "$root" pawl-test-python -c "$trust" || return
  rm -rf --one-file-system "$root"
}

mkdir -p "$pawl_ci_state"
(flock 9 && pawl_install_packages && pawl_start_docker && pawl_build_images) 9>"$pawl_ci_state/lock"
