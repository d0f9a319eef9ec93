"""A site's validated settings. No secret is kept here, so a Site may be cached and passed between processes."""

from enum import StrEnum

from msgspec import Struct, field

from clues_engine.model.energy import EnergySettings, Frequencies
from clues_engine.model.hook import Hook
from clues_engine.model.hours import Window
from clues_engine.model.lending import Lending
from clues_engine.model.scheduler import SLURM, Access, SlurmAccess
from clues_engine.model.sharing import Share, SharingSettings
from clues_engine.model.watts import TAURUS, PowerModel

NODE_GROUP = "clues_nodes"


class Power(StrEnum):
    IPMI = "ipmi"
    REDFISH = "redfish"
    WOL = "wol"
    LIBVIRT = "libvirt"
    OPENNEBULA = "opennebula"
    COMMAND = "command"
    NONE = "none"


class Sleep(StrEnum):
    POWEROFF = "poweroff"
    SUSPEND = "suspend"
    HIBERNATE = "hibernate"


class SlurmMode(StrEnum):
    DRAIN = "drain"
    NATIVE = "native"


class Band(Struct, frozen=True):
    """A price per kWh, and the hours in which it holds."""

    hours: str  # as they were written
    windows: tuple[Window, ...]
    price: float


class PoolSettings(Struct, frozen=True, kw_only=True, omit_defaults=True, cache_hash=True):
    policy: str = "timeout"
    idle_time_s: float = 1800
    delay_budget_s: float | None = None  # set where the policy is forecast
    max_cycles_per_day: int | None = None
    min_awake_time_s: float = 0
    spare_nodes: int = 0
    spare_cpus: int = 0
    boot_timeout_s: float = 600
    keep_awake: tuple[Window, ...] = ()
    timezone: str | None = None
    slurm_mode: SlurmMode = SlurmMode.DRAIN
    consolidate: bool = False


class Host(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str  # in the inventory
    node_name: str  # in the scheduler
    address: str = ""  # where Ansible connects
    connects_locally: bool = False  # a module sent to this host would run on the controller
    managers: tuple[str, ...] = (SLURM,)
    node_names: tuple[tuple[str, str], ...] = ()  # for each manager that has another name for it
    pool: str | None = None
    pool_settings: PoolSettings = PoolSettings()
    power: Power = Power.NONE
    sleep: Sleep = Sleep.POWEROFF
    stops_itself: bool = False  # by a module on the node, not through its power method
    reads_power: bool = False
    wol_relay: str | None = None
    stop_timeout_s: float = 300
    hard_off: bool = False
    has_health_check: bool = False
    busy_watts: float | None = None
    power_model: PowerModel = TAURUS
    frequencies: Frequencies = ()
    cpus: int | None = None
    lending: Lending | None = None  # set for a workstation
    keeps_images: bool = False
    link_mb_s: float | None = None
    hooks: frozenset[Hook] = frozenset()
    resources: tuple[tuple[str, float | str], ...] = ()
    share: Share = Share()
    dry_run: bool = False
    problem: str | None = None  # why its power cannot be reached; the other hosts go on

    @property
    def scheduled(self) -> bool:
        return bool(self.managers)

    def name_in(self, manager: str) -> str:
        return dict(self.node_names).get(manager, self.node_name) if self.node_names else self.node_name

    @property
    def may_resume(self) -> bool:
        """Whether it can come back without a boot. An owner may suspend a workstation, whatever we do."""
        return self.sleep is not Sleep.POWEROFF or self.lending is not None

    @property
    def sleeps_by_login(self) -> bool:
        """A workstation with no power method is logged in to as well, but never slept."""
        return self.stops_itself and self.power is not Power.NONE

    @property
    def wakes_unseen(self) -> bool:
        """It has no manager, and to wake it while it is on does no harm. A command with no status may be a button."""
        is_harmless = self.reads_power or self.power is Power.WOL
        return is_harmless and self.share.is_server and not (self.managers or self.dry_run or self.problem)

    @property
    def is_native(self) -> bool:
        return self.pool_settings.slurm_mode is SlurmMode.NATIVE


class SiteSettings(Struct, frozen=True, kw_only=True, omit_defaults=True):
    state_url: str | None = None
    max_booting: int = 32
    max_stopping: int = 32
    max_failures: int = 3
    max_failed_boots: int = 4
    retry_delay_s: float = 60
    quarantine_time_s: float = 3600
    power_timeout_s: float = 20
    power_check_interval_s: float = 3600
    read_watts: bool = True
    wake_ahead_s: float = 600
    stall_time_s: float = 300
    wake_for_reservations: bool = True
    wake_for_maintenance: bool = False
    ignore_queues: tuple[str, ...] = ()
    ignore_qos: tuple[str, ...] = ()
    ignore_accounts: tuple[str, ...] = ()
    ignore_users: tuple[str, ...] = ()
    hook_timeout_s: float = 180
    hook_directory: str | None = None
    public_dir: str | None = None
    request_max_nodes: int = 4
    request_max_time_s: float = 3600
    log_file: str | None = None
    history_retention_s: float | None = None
    inventory_max_age_s: float = 300
    apply_advice: bool = False
    advice_interval_s: float = 60
    advice_priority_span: int = 1000
    advice_despite_limits: bool = False
    checkpoint_bandwidth: tuple[float, ...] = (100,)
    checkpoint_size_factors: tuple[tuple[float, float], ...] = ()
    checkpoint_margin: float = 0.1
    price_per_kwh: float | None = None
    tariff: tuple[Band, ...] = ()
    currency: str | None = None
    pue: float = 1
    carbon_factor: float | None = None  # kg of CO2 per kWh


class Site(Struct, frozen=True, kw_only=True):
    hosts: tuple[Host, ...]
    settings: SiteSettings = SiteSettings()
    sharing: SharingSettings = SharingSettings()
    energy: EnergySettings = EnergySettings()
    managers: dict[str, Access] = field(default_factory=lambda: {SLURM: SlurmAccess()})
