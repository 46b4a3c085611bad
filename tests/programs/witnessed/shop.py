"""A Django site that calls itself for ever, in a second thread: shop.py SEED"""
import io
import random
import sys
import threading

import django
from django import forms
from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.db import connection, models
from django.http import HttpResponse, JsonResponse
from django.template import Context, Engine
from django.urls import path

import witness

settings.configure(
    SECRET_KEY="for a test", ROOT_URLCONF=__name__, ALLOWED_HOSTS=["shop"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    MIDDLEWARE=["django.middleware.gzip.GZipMiddleware",
                "django.middleware.locale.LocaleMiddleware",
                "django.middleware.common.CommonMiddleware"])
django.setup()

PAGE = """{% for item in items %}<li class="{% cycle 'odd' 'even' %}">{{ item.name|title }}
{% if item.price > 50 %}{{ item.price|floatformat:2 }}{% endif %}{% endfor %}"""


class Item(models.Model):
    name = models.CharField(max_length=40)
    price = models.IntegerField()

    class Meta:
        app_label = "shop"


class ItemForm(forms.ModelForm):
    class Meta:
        model = Item
        fields = ["name", "price"]


def listing(request, price):
    items = Item.objects.filter(price__gte=price).order_by("name")[:10]
    return HttpResponse(Engine().from_string(PAGE).render(Context({"items": items})))


def change(request, price):
    form = ItemForm({"name": f"item {price}", "price": price}, instance=Item.objects.first())
    form.save()
    return JsonResponse(Item.objects.aggregate(models.Avg("price"), models.Count("name")))


urlpatterns = [path("list/<int:price>", listing), path("change/<int:price>", change)]


def serve():
    choose = random.Random(int(sys.argv[1]))
    with connection.schema_editor() as editor:
        editor.create_model(Item)
    Item.objects.bulk_create(Item(name=f"item {price}", price=price) for price in range(100))
    application = WSGIHandler()
    witness.begin()
    while True:
        response = application({
            "REQUEST_METHOD": "GET", "SERVER_NAME": "shop", "SERVER_PORT": "80",
            "PATH_INFO": f"/{choose.choice(['list', 'change'])}/{choose.randrange(100)}",
            "HTTP_ACCEPT_ENCODING": "gzip", "wsgi.input": io.BytesIO(), "wsgi.url_scheme": "http",
        }, lambda status, headers: None)
        assert response.status_code == 200


threading.Thread(target=serve).start()
