"""The five sample applications, their common runtime and the scripted model."""

import importlib

from chaostrace.apps.spec import App
from chaostrace.errors import unknown

APP_NAMES = ("sql_assistant", "book_writer", "social_media_manager", "landing_page_generator", "recruitment_assistant")


def app_name(text: str) -> str:
    """The catalogue's name for `text`, whatever its letter case and separators."""
    name = "_".join(text.lower().replace("-", " ").split())
    if name not in APP_NAMES:
        raise unknown("app", text, APP_NAMES)
    return name


def load_app(name: str) -> App:
    """Import an application. They load on first use, because LangGraph is slow to import."""
    app: App = importlib.import_module(f"{__name__}.{app_name(name)}").APP
    return app
