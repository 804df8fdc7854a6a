"""`Parts` as an RDD, with a partition for each."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from pyspark import RDD, StorageLevel

from maylike.data.spark.failures import explained
from maylike.data.spark.packing import pack, unpack
from maylike.data.spark.shipping import Lease, Shipment, ship
from maylike.errors import MaylikeError
from maylike.parts import MOST_AT_ONCE, Parts, Split

# A user's mistake travels as a value. Raised in a task, it would be retried, logged at length,
# and reach the driver as the text of a Java exception.
type Packed = bytes | MaylikeError
# The part that it came from, and its turn among that part's pieces.
type Piece = tuple[int, int, Packed]

# A reduction merges this many parts at a time.
BRANCHES = 8
# Stored parts come to the driver in groups of about this size.
FETCH_BYTES = 64 * 2**20


@dataclass(frozen=True)
class SparkParts[Part](Parts[Part]):
    """`load` makes a part from its number and the elements of its partition.

    `shipped` keeps what Spark needs to compute a lost partition again, `persisted` keeps `rdd`
    on the executors' disks, and `sizes` are the parts' bytes if `rdd` holds them as they are.
    """

    rdd: RDD[Any]
    count: int
    load: Callable[[int, Iterable[Any]], Part]
    shipped: tuple[Lease, ...] = ()
    persisted: Lease | None = None
    sizes: tuple[int, ...] | None = None

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Part]:
        if self.sizes is None and self.count <= MOST_AT_ONCE:
            yield from self._fetched(range(self.count))
            return
        # The whole cluster works, though few results can be here at once.
        stored = self.stored()
        for numbers in _groups(stored.sizes or ()):
            yield from stored._fetched(numbers)

    def first(self) -> Part:
        return next(self._fetched([0]))

    def numbered_map[Result](self, work: Callable[[int, Part], Result]) -> SparkParts[Result]:
        load = partial(_mapped, self.load, work)
        return SparkParts(self.rdd, self.count, load, self.shipped, self.persisted)

    def stored(self) -> SparkParts[Part]:
        if self.sizes is not None:
            return self
        rdd, shipped = self._run(_packed, self.load)
        rdd.persist(StorageLevel.DISK_ONLY)
        persisted = Lease(rdd.context, rdd.unpersist)
        with explained():
            sizes = tuple(map(_unless_failed, rdd.map(_size).collect()))
        return SparkParts(rdd, self.count, _only, shipped, persisted, sizes)

    def stored_in_turn[Result](self: SparkParts[Iterator[Result]]) -> SparkParts[Iterator[Result]]:
        """As `stored`, for parts that are streams too long to hold. The work waits for a use."""
        rdd, shipped = self._run(_packed_in_turn, self.load)
        rdd.persist(StorageLevel.DISK_ONLY)
        return SparkParts(rdd, self.count, _in_turn, shipped, Lease(rdd.context, rdd.unpersist))

    def regrouped[Result](self, split: Split[Part, Result], count: int) -> SparkParts[list[Result]]:
        pieces = partial(_mapped, self.load, lambda _, part: split(part))
        rdd, shipped = self._run(partial(_scattered, count), pieces)
        with explained():
            shuffled = rdd.partitionBy(count, int)
        return SparkParts(shuffled, count, _gathered, shipped, self.persisted)

    def reduce(self, combine: Callable[[Part, Part], Part]) -> Part:
        """Spark's own tree merges in no set order, so this one merges neighbours."""
        level: Parts[Part] = self
        while len(level) > MOST_AT_ONCE:
            numbered = level.numbered_map(lambda number, part: [(number // BRANCHES, part)])
            groups = numbered.regrouped(iter, -(-len(level) // BRANCHES))
            level = groups.map(partial(reduce, combine))
        return reduce(combine, level)

    def _fetched(self, numbers: Sequence[int]) -> Iterator[Part]:
        rdd, _leases = (self.rdd, ()) if self.sizes else self._run(_packed, self.load)
        with explained():
            found = rdd.context.runJob(rdd, iter, list(numbers))
        for packed in found:
            yield unpack(_unless_failed(packed))

    def _run(
        self, task: Callable[[Shipment, int, Iterable[Any]], Iterable[Any]], work: Any
    ) -> tuple[RDD[Any], tuple[Lease, ...]]:
        with explained():
            shipment, leases = ship(self.rdd.context, work)
        return self.rdd.mapPartitionsWithIndex(partial(task, shipment)), (*self.shipped, *leases)


def _groups(sizes: Sequence[int]) -> Iterator[range]:
    start, room = 0, FETCH_BYTES
    for number, size in enumerate(sizes):
        room -= size
        if room < 0 or number == len(sizes) - 1:
            yield range(start, number + 1)
            start, room = number + 1, FETCH_BYTES


def _unless_failed[Result](value: Result | MaylikeError) -> Result:
    if isinstance(value, MaylikeError):
        raise value
    return value


def _size(packed: Packed) -> int | MaylikeError:
    return len(packed) if isinstance(packed, bytes) else packed


def _mapped[Part, Result](
    load: Callable[[int, Iterable[Any]], Part],
    work: Callable[[int, Part], Result],
    number: int,
    elements: Iterable[Any],
) -> Result:
    return work(number, load(number, elements))


def _packed(shipment: Shipment, number: int, elements: Iterable[Any]) -> list[Packed]:
    try:
        return [pack(shipment.opened()(number, elements))]
    except MaylikeError as error:
        return [error]


def _only(_: int, elements: Iterable[bytes]) -> Any:
    (packed,) = elements
    return unpack(packed)


def _packed_in_turn(shipment: Shipment, number: int, elements: Iterable[Any]) -> Iterator[Packed]:
    try:
        yield from map(pack, shipment.opened()(number, elements))
    except MaylikeError as error:
        yield error


def _in_turn(_: int, elements: Iterable[Packed]) -> Iterator[Any]:
    return (unpack(_unless_failed(packed)) for packed in elements)


def _scattered(
    count: int, shipment: Shipment, source: int, elements: Iterable[Any]
) -> Iterator[tuple[int, Piece]]:
    turn = 0
    try:
        for turn, (number, piece) in enumerate(shipment.opened()(source, elements)):
            yield int(number), (source, turn, pack(piece))
    except MaylikeError as error:
        # No part may pass for whole.
        for number in range(count):
            yield number, (source, turn, error)


def _gathered(_: int, elements: Iterable[tuple[int, Piece]]) -> list[Any]:
    pieces = sorted((piece for _, piece in elements), key=lambda piece: piece[:2])
    return [unpack(_unless_failed(packed)) for _, _, packed in pieces]
