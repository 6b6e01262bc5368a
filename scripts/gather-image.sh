#!/usr/bin/env bash
# Fills a new folder with all that grapnel needs to run with that folder as its root.
set -euo pipefail
program=${1:?usage: gather-image.sh PROGRAM FOLDER} root=${2:?usage: gather-image.sh PROGRAM FOLDER}

umask 022
mkdir "$root"
install -D -s "$program" "$root/usr/local/bin/grapnel"

# The program opens some libraries only when it needs them, and names those in a note. Preloading shows them to ldd.
opened=$(readelf -p .note.dlopen "$program" | grep -o 'lib[a-z0-9-]*\.so[.0-9]*')
libraries=$(LD_PRELOAD=${opened//$'\n'/ } ldd "$program" | grep -o '/[^ ]*')
for soname in $opened; do
    grep -qF "/$soname" <<<"$libraries" || { echo "gather-image.sh: $soname is not installed" >&2 && exit 1; }
done
for library in $libraries; do
    install -D "$library" "$root$library"
done

# iconv loads this module to read a file that was saved as UTF-16.
gconv=$(dirname "$(realpath "$(ldd "$program" | grep -o '/[^ ]*/libc\.so[^ ]*')")")/gconv
install -D -m 644 -t "$root$gconv" "$gconv/UTF-16.so" "$gconv/gconv-modules"

# For the OCI endpoint, and for time zones in expressions.
install -D -m 644 /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/ca-certificates.crt"
mkdir -p "$root/usr/share/zoneinfo" "$root/run" "$root/var"
tar -C /usr/share/zoneinfo --exclude=./posix --exclude=./right --exclude=./localtime -c . |
    tar -C "$root/usr/share/zoneinfo" -x

ln -s ../run "$root/var/run"
echo 'hosts: files dns' >"$root/etc/nsswitch.conf"
echo 'grapnel:x:65532:65532::/nonexistent:/sbin/nologin' >"$root/etc/passwd"
echo 'grapnel:x:65532:' >"$root/etc/group"
