"""What stands for a user once their id is gone."""

from hashlib import blake2b


def mark_of(user: str) -> bytes:
    """What any model's hash of a user is made from, so an erasure can reach it without the id."""
    return blake2b(user.encode(errors="replace"), digest_size=8, person=b"maylike").digest()
