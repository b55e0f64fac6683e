import asyncio
import json

import pytest
from aiohttp import web

from henshin_contracts.playbook import Source
from henshin_runtime.errors import Refused
from henshin_runtime.sources import Sources
from henshin_runtime.sources.csv_tables import parse_table

ORDERS = Source(csv="orders.csv", key="Order ID", owner="EMAIL")


@pytest.mark.parametrize(
    "text",
    [
        'order_id,item\nA-1,"Cups, four"\nA-2,\n',
        "\ufeffOrder ID;ITEM\r\nA-1;Cups, four\r\nA-2;\r\n",
        "order_id\titem\rA-1\tCups, four\rA-2",
        'Orders; all, so far\n\norder_id, item,,\n,,,\nA-1, "Cups, four",,\norder_id,item,,\n A-2 ,\n\n',
        "sep=;\nｏｒｄｅｒ＿ｉｄ;item\nA-1;Cups, four\nA-2\n",
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(text):
    rows = list(parse_table(text, ("order_id", "Item"), "f.csv").rows.values())
    assert rows == [{"order_id": "A-1", "item": "Cups, four"}, {"order_id": "A-2", "item": ""}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\na,c\n", "f.csv:2: there is no column called b"),
        ("a,b,A\n", "f.csv:1: two columns are called a"),
        ('a,b\n"x\ny",1\nHello, there,2\n', "f.csv:4: this row has more cells"),
        ('a,b\n1,2\n"open,2\n3,4\n', "f.csv:3: this row cannot be read"),
    ],
)
def test_a_doubtful_table_is_refused_by_line(text, message):
    with pytest.raises(Refused, match=message):
        parse_table(text, "ab", "f.csv")


async def test_a_large_file_is_read_once_and_again_when_it_changes(tmp_path):
    rows = "".join(f"A-{n},User{n}@example.org,shipped\n" for n in range(20_000))
    path = tmp_path / "orders.csv"
    path.write_text(f"order_id,email,status\n{rows}")
    sources = Sources(tmp_path)
    [row] = await sources.owned_by(ORDERS, "user7@example.org", "A-7")
    assert row["Status"] == "shipped"
    assert await sources.with_key(ORDERS, "A-7") == row
    assert await sources.owned_by(ORDERS, "user8@example.org", "A-7") == []
    path.write_text("order_id,email,status\nA-7,user7@example.org,delivered\nA-8,,lost\n")
    assert (await sources.with_key(ORDERS, "A-7"))["status"] == "delivered"
    assert await sources.owned_by(ORDERS, "") == []
    path.unlink()
    with pytest.raises(Refused, match="cannot be read"):
        await sources.all(ORDERS)


async def test_a_shared_key_is_ambiguous_but_a_stranger_cannot_tell(tmp_path):
    rows = "order_id,email,status\nA-1,a@x.jp,new\nA-1,a@x.jp,old\nA-2,a@x.jp,new\nA-2,a@x.jp,new\n"
    (tmp_path / "orders.csv").write_text(rows)
    sources = Sources(tmp_path)
    for lookup in (sources.owned_by(ORDERS, "a@x.jp", "A-1"), sources.with_key(ORDERS, "A-1")):
        with pytest.raises(Refused, match="2 different rows"):
            await lookup
    assert await sources.owned_by(ORDERS, "b@x.jp", "A-1") == []
    assert len(await sources.owned_by(ORDERS, "a@x.jp", "A-2")) == 1


async def test_cp932_is_read_only_where_it_is_declared(tmp_path):
    (tmp_path / "orders.csv").write_text("order_id,email,item\nA-1,a@x.jp,髙級①\n", "cp932")
    with pytest.raises(Refused, match=r"orders\.csv:2: this is not utf-8 text.*cp932"):
        await Sources(tmp_path).all(ORDERS)
    [row] = await Sources(tmp_path).all(ORDERS.model_copy(update={"encoding": "cp932"}))
    assert row["item"] == "髙級①"


@pytest.fixture
async def endpoint(tmp_path):
    class Endpoint:
        requests = []
        response = None
        sources = Sources(tmp_path, {"HENSHIN_SOURCE_SHOP": "s3cret"})

    async def handle(request):
        Endpoint.requests.append(request)
        return await asyncio.Future() if Endpoint.response is None else web.Response(**Endpoint.response)

    runner = web.ServerRunner(web.Server(handle, handler_cancellation=True))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    url = f"http://127.0.0.1:{runner.addresses[0][1]}/orders?shop=1"
    Endpoint.source = Source(url=url, key="id", token_from="HENSHIN_SOURCE_SHOP")
    yield Endpoint
    await runner.cleanup()


async def test_an_endpoint_gets_quoted_values_and_its_rows_are_still_filtered(endpoint):
    key = "7&email=b@x.jp#/"
    rows = [{"ID": key, "Email": "A+1@x.jp", "total": 12, "note": None}, {"ID": key, "Email": "b@x.jp"}]
    endpoint.response = {"text": json.dumps({"data": rows})}
    found = await endpoint.sources.owned_by(endpoint.source, "a+1@x.jp", key)
    assert found == [{"id": key, "email": "A+1@x.jp", "total": "12", "note": ""}]
    [request] = endpoint.requests
    assert list(request.query.items()) == [("shop", "1"), ("email", "a+1@x.jp"), ("id", key)]
    assert request.headers["Authorization"] == "Bearer s3cret"
    endpoint.response = {"status": 404}
    assert await endpoint.sources.with_key(endpoint.source, "8") is None


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ({"status": 302, "headers": {"Location": "/elsewhere"}}, "answered 302"),
        ({"text": "<html>"}, "not answer with JSON"),
        ({"text": '[{"id": 1}]'}, "has no email"),
        ({"text": "[]", "headers": {"Link": '</orders?page=2>; rel="next"'}}, "one page of several"),
        ({"body": b" " * (9 << 20)}, "more than 8 MB"),
        (None, "did not answer within"),
    ],
)
async def test_a_failing_endpoint_is_a_named_refusal(endpoint, use_timings, response, message):
    endpoint.response = response
    use_timings(source_timeout=60 if response else 0.2)
    with pytest.raises(Refused, match=message):
        await endpoint.sources.owned_by(endpoint.source, "a@x.jp")


async def test_a_missing_token_is_named_before_any_request(endpoint, tmp_path):
    with pytest.raises(Refused, match="Set HENSHIN_SOURCE_SHOP"):
        await Sources(tmp_path, {}).all(endpoint.source)
    assert endpoint.requests == []


async def test_a_byte_order_mark_is_no_part_of_the_first_column(tmp_path):
    (tmp_path / "orders.csv").write_text('\ufeff"order_id",email\nA-1,a@x.jp\n', "utf-16-le")
    source = ORDERS.model_copy(update={"encoding": "utf-16-le"})
    assert list(await Sources(tmp_path).all(source)) == [{"order_id": "A-1", "email": "a@x.jp"}]
