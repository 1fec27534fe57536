#!/usr/bin/env bash
# Installs the servers that the tests start. Outside CI, a test whose server is missing is skipped.
set -euo pipefail

missing=()
compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || command -v initdb >/dev/null || missing+=(postgresql)
[ -x /usr/sbin/mariadbd ] || command -v mariadbd >/dev/null || missing+=(mariadb-server)
command -v chromium >/dev/null || missing+=(chromium)

if [ ${#missing[@]} -gt 0 ]; then
    if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
    else
        echo "To run every test, install: ${missing[*]}" >&2
    fi
fi

if [ ! -x .tools/servers/bin/weed ] || [ ! -x .tools/servers/bin/actionlint ]; then
    if command -v micromamba >/dev/null; then
        micromamba create -y -q -p "$PWD/.tools/servers" -c conda-forge seaweedfs actionlint
    else
        echo "To run every test, install micromamba, or else SeaweedFS and actionlint." >&2
    fi
fi

if [ ! -d .tools/opensearch ] && command -v micromamba >/dev/null; then
    micromamba create -y -q -p "$PWD/.tools/opensearch" -c conda-forge opensearch
fi
