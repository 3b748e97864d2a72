"""The settings of a Django project that has nothing but Django's own admin site."""

import os

SECRET_KEY: str = "only-for-checks"
ALLOWED_HOSTS: list[str] = ["*"]
ROOT_URLCONF: str = "urls"
STATIC_URL: str = "/static/"
INSTALLED_APPS: list[str] = [
    f"django.contrib.{name}" for name in ("admin", "auth", "contenttypes", "sessions", "messages", "staticfiles")
]
MIDDLEWARE: list[str] = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
TEMPLATES: list[dict[str, object]] = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
DATABASES: dict[str, dict[str, object]] = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "HOST": os.environ["DB_HOST"],
        "PORT": os.environ["DB_PORT"],
        "NAME": "postgres",
        "USER": "postgres",
        "PASSWORD": os.environ["DB_PASSWORD"],
        # A build that connects anew for each request is the slower one.
        "CONN_MAX_AGE": 0 if os.path.exists("reconnects") else None,
    }
}
