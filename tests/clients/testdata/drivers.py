"""Runs reports through one Python driver, as it comes: drivers.py DRIVER URL. Each line ends with the route."""

import asyncio
import sys
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from urllib.parse import urlparse

REPORT = "SELECT region, count(*), sum(amount), avg(amount), max(day) FROM sales WHERE day >= {} AND amount < {} GROUP BY 1 ORDER BY 1"
PARAMS = (date(2024, 2, 1), Decimal("900.50"))
ROUTE = "SHOW accel.last_route"


def show(label: str, rows: object, route: object) -> None:
    print(label, rows, f"route={route}")


def with_psycopg(url: str) -> None:
    import psycopg

    report = REPORT.format("%s", "%s")
    with psycopg.connect(url) as conn:
        def check(label: str, rows: object) -> None:
            show(label, rows, conn.execute(ROUTE).fetchall()[0][0])

        for run in range(8):  # It prepares a statement after five runs.
            check(f"run {run}", conn.execute(report, PARAMS).fetchall())
        check("binary", conn.execute(report, PARAMS, binary=True).fetchall())
        conn.rollback()
        check("after rollback", conn.execute(report, PARAMS).fetchall())
        for binary in (False, True):
            with conn.cursor(name="named", binary=binary) as cursor:
                cursor.itersize = 3
                check("named cursor", list(cursor.execute(report, PARAMS)))
        with conn.cursor().copy(f"COPY ({report}) TO STDOUT", PARAMS) as copy:
            lines = [bytes(line) for line in copy]
        check("copy", lines)
        check("stream", list(conn.cursor().stream(report, PARAMS)))
        with conn.pipeline():
            cursors = [conn.execute(report, PARAMS) for _ in range(2)]
        check("pipeline", [cursor.fetchall() for cursor in cursors])


async def with_asyncpg(url: str) -> None:
    import asyncpg

    report = REPORT.format("$1", "$2")
    conn = await asyncpg.connect(url)
    for run in range(3):
        show(f"run {run}", await conn.fetch(report, *PARAMS), await conn.fetchval(ROUTE))
    show("one row", await conn.fetchrow(report, *PARAMS), await conn.fetchval(ROUTE))
    async with conn.transaction():
        show("cursor", [row async for row in conn.cursor(report, *PARAMS, prefetch=3)], await conn.fetchval(ROUTE))
        cursor = await conn.cursor(report, *PARAMS)
        show("cursor moved", [await cursor.fetch(2), await cursor.forward(2), await cursor.fetch(2)], await conn.fetchval(ROUTE))
    await conn.close()


def with_sqlalchemy(url: str) -> None:
    import sqlalchemy as sa
    from sqlalchemy.orm import Session

    engine = sa.create_engine(url.replace("postgres://", "postgresql+psycopg://"))
    sales = sa.Table("sales", sa.MetaData(), autoload_with=engine)
    report = (sa.select(sales.c.region, sa.func.count(), sa.func.avg(sales.c.amount))
              .where(sales.c.day >= PARAMS[0], sales.c.region.in_(["r1", "r2", "r3"]))
              .group_by(sales.c.region).order_by(sales.c.region).limit(2))
    with Session(engine) as session:
        show("select", session.execute(report).all(), session.scalar(sa.text(ROUTE)))
        streamed = session.execute(report, execution_options={"yield_per": 1}).all()
        show("streamed", streamed, session.scalar(sa.text(ROUTE)))


def with_django(url: str) -> None:
    import django
    from django.conf import settings
    from django.db import connection, models, transaction

    parts = urlparse(url)
    database = {"ENGINE": "django.db.backends.postgresql", "NAME": parts.path[1:], "USER": parts.username, "HOST": parts.hostname, "PORT": parts.port}
    settings.configure(DATABASES={"default": database})
    django.setup()

    class Sale(models.Model):
        region = models.TextField()
        amount = models.DecimalField(max_digits=10, decimal_places=2)
        day = models.DateField()

        class Meta:
            app_label, db_table = "shop", "sales"

    def check(label: str, rows: object) -> None:
        with connection.cursor() as cursor:
            cursor.execute(ROUTE)
            show(label, rows, cursor.fetchone()[0])

    recent = Sale.objects.filter(day__gte=PARAMS[0], amount__lt=PARAMS[1])
    report = recent.values("region").annotate(n=models.Count("id"), mean=models.Avg("amount")).order_by("region")
    check("annotate", list(report))
    check("aggregate", recent.aggregate(models.Sum("amount")))
    with transaction.atomic():
        check("iterator", list(report.iterator(chunk_size=2)))


DRIVERS: dict[str, Callable[[str], None]] = {
    "psycopg": with_psycopg,
    "asyncpg": lambda url: asyncio.run(with_asyncpg(url)),
    "sqlalchemy": with_sqlalchemy,
    "django": with_django,
}

if __name__ == "__main__":
    DRIVERS[sys.argv[1]](sys.argv[2])
