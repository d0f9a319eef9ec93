"""A process in the guest whose count lives only in memory, and so survives a sleep but not a boot."""

from tests.guest.machine import wait_for

COUNTER = "n=0; while sleep 1; do n=$((n + 1)); echo $$ $n > /run/count.new; mv /run/count.new /run/count; done"


class Witness:
    def __init__(self, guest):
        self._guest = guest
        if not guest.succeeds("test -e /run/count"):
            guest.run("cat > /run/counter && systemd-run sh /run/counter", stdin=COUNTER)
            wait_for(lambda: guest.succeeds("test -e /run/count"), "the counter")
        self._boot_id, (self._pid, self._count) = guest.boot_id(), self._read()

    def _read(self):
        return tuple(map(int, self._guest.run("cat /run/count").split()))

    def assert_carried_on(self):
        assert self._guest.boot_id() == self._boot_id
        pid, count = self._read()
        assert pid == self._pid
        assert count >= self._count
        wait_for(lambda: self._read()[1] > count, "the counter to go on")
