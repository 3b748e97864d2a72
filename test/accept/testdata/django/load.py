"""Makes the tables and the administrator, and removes what the last step wrote."""

import django
from django.core.management import call_command

django.setup()
call_command("migrate", verbosity=0)
call_command("flush", interactive=False)
call_command("createsuperuser", interactive=False, username="admin", email="admin@example.com")
django.apps.apps.get_model("auth", "Group").objects.create(pk=1, name="editors")
