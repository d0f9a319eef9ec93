"""What a node draws in each state, and how long it takes to change."""

from msgspec import Struct


class PowerModel(Struct, frozen=True, kw_only=True, cache_hash=True):
    busy_watts: float
    idle_watts: float
    off_watts: float
    boot_watts: float
    stop_watts: float
    boot_time_s: float
    stop_time_s: float

    def cycle_joules(self) -> float:
        """What one stop and one boot cost above staying off."""
        booting = self.boot_time_s * (self.boot_watts - self.off_watts)
        return booting + self.stop_time_s * (self.stop_watts - self.off_watts)


# A Taurus node of Grid'5000, as published with the Batsim simulator.
TAURUS = PowerModel(
    busy_watts=190.738, idle_watts=95, off_watts=9.75, boot_watts=125.17, stop_watts=101, boot_time_s=152, stop_time_s=6
)
