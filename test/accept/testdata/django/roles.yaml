- name: db
  image: localhost/django:1
  user: postgres
  files: ${SITE}/database.sh
  command: [sh, database.sh, "{{data}}", "{{host}}", "{{port}}"]
  env: {DB_PASSWORD: "${DB_PASSWORD}"}
  ready: {timeout: 10min}
- name: web
  image: localhost/django:1
  files: ${SITE}
  command: [/usr/bin/python3, -m, gunicorn, --bind, "{{host}}:{{port}}", --workers, "2", --timeout, "300", wsgi]
  env:
    DJANGO_SETTINGS_MODULE: project
    DJANGO_SUPERUSER_PASSWORD: ${APP_PASSWORD}
    DB_HOST: "{{db.host}}"
    DB_PORT: "{{db.port}}"
    DB_PASSWORD: ${DB_PASSWORD}
  ready: {path: /admin/login/, timeout: 10min}
  load: [/usr/bin/python3, load.py]
