#!/bin/sh
# Serves one connection in /node. It greets, reads the key to the identity and then a tar archive, and takes only the archive
# that guestinfo names. It answers "ok" and the list of packages, or else with what is wrong.
set -eu
umask 077
exec 2>&1
trap 'rm -f seed.tar opened' EXIT
refuse() { echo "$1" && exit 1; }

read -r size digest </run/seed || true
echo loader
key=$(timeout 10 head -c 64)
openssl enc -d -aes-256-ctr -K "$key" -iv 00000000000000000000000000000000 -a -A -in /run/sealed -out opened
[ "$(head -c 7 opened)" = '{"run":' ] || refuse "the key does not open the identity"
timeout 600 head -c "$size" >seed.tar
[ "$(sha256sum <seed.tar)" = "$digest  -" ] || refuse "the archive is not the one that guestinfo names"
tar -xmf seed.tar
mv opened identity
echo ok
cat /etc/tilemark/packages
