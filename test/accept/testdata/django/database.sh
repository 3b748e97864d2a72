# Usage: database.sh FOLDER HOST PORT
set -eu
PATH=$(echo /usr/lib/postgresql/*/bin):$PATH
echo "$DB_PASSWORD" >"$1/password"
initdb --pgdata "$1/db" --pwfile "$1/password" --auth md5 --encoding UTF8 --locale C --no-sync
echo "host all all all md5" >>"$1/db/pg_hba.conf"
exec postgres -D "$1/db" -h "$2" -p "$3" -k ""
