"""A browser's signing key: its vouch, and the proofs that come with its forms."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, Form, Response

from knoot.console import render
from knoot.console.inputs import InTeam
from knoot.core.proofs import Proof, Proofs
from knoot.core.vouches import Vouch, fingerprint
from knoot.relay.errors import Denied
from knoot.relay.memory import vouches

router = APIRouter()

Hex = Annotated[str, Form(pattern="^[0-9a-f]{64,128}$")]


def _proofs(proof: Annotated[list[str] | None, Form(max_length=2)] = None) -> Proofs:
    """With no script or no secure page there is none, and people still read what is sent."""
    try:
        return tuple(msgspec.json.decode(x, type=Proof) for x in proof or () if x)
    except ValueError:
        raise Denied(400, "The form's signature is damaged. Reload the page.") from None


Signed = Annotated[Proofs, Depends(_proofs)]


@router.post("/browser")
async def introduce(page: InTeam, by: Hex, key: Hex, signature: Hex) -> Response:
    """`by` is a link's one-time key or else, to ask for approval, the browser's own."""
    is_vouched = await page.query(vouches.is_vouched, key)
    if by != key or not is_vouched:
        vouch = Vouch(by, key, "browser", signature=signature)
        await page.relay.change_memory(page.caller, vouches.add, vouch)
    if by != key or is_vouched:
        return Response()
    return render.outcome(page.request, "parts/unvouched", fingerprint=fingerprint(key))
