"""A Django project, for WSGI and for ASGI."""

from django.conf import settings
from django.core.asgi import get_asgi_application
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.urls import include, path, re_path

import chores


def item(request, number):
    chores.for_item()
    return HttpResponse("1")


def user(request, name):
    chores.for_user()
    return HttpResponse("1")


async def order(request, code):
    await chores.for_order()
    return HttpResponse("1")


settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], SECRET_KEY="none")
urlpatterns = [
    path("items/<int:number>", item),
    re_path(r"^users/(\w+)$", user),
    path("shop/", include([path("orders/<code>", order)])),
]
wsgi = get_wsgi_application()
asgi = get_asgi_application()
