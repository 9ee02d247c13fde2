from flask import Flask

from app.manual import views


def register(app: Flask) -> None:
    app.register_blueprint(views.blueprint)
