"""A shop that uses Henshin: it reports a failed payment, takes the second try, and reports that."""

import html

import httpx
from fastapi import FastAPI, Form, HTTPException
from fastapi.responses import HTMLResponse


class Shop:
    def __init__(self, ingest_url, secret):
        self._ingest_url, self._secret = ingest_url, secret
        self.unpaid = {}
        """Each order, by the case that Henshin opened for it."""
        self.paid = []
        self.app = FastAPI(openapi_url=None)
        self.app.get("/pay", response_class=HTMLResponse)(self._checkout)
        self.app.post("/pay", response_class=HTMLResponse)(self._pay)

    async def tell(self, path, body, **headers):
        headers["Authorization"] = f"Bearer {self._secret}"
        async with httpx.AsyncClient(base_url=self._ingest_url, timeout=30, trust_env=False) as http:
            answer = await http.post(path, json=body, headers=headers)
        assert answer.status_code == 202, answer.text
        return answer.json()["case"]

    async def decline(self, customer, order):
        event = {"customer_id": customer, "order_id": order}
        case = await self.tell("/v1/events/payment_failed", event, **{"Idempotency-Key": f"declined-{order}"})
        self.unpaid[case] = order
        return case

    async def _checkout(self, henshin_case: str):
        if henshin_case not in self.unpaid:
            raise HTTPException(404, "No order waits for payment.")
        return (
            f"<h1>Order {html.escape(self.unpaid[henshin_case])}</h1><form method=post>"
            f'<button name=case value="{html.escape(henshin_case)}">Pay</button></form>'
        )

    async def _pay(self, case: str = Form()):
        self.paid.append(self.unpaid.pop(case))
        await self.tell(f"/v1/cases/{case}/effects", {"name": "order_paid", "reference": self.paid[-1]})
        return "<h1>Thank you</h1>"
