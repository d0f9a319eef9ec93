from pathlib import Path

from clues_engine.model.site import Host, PoolSettings, Site, SiteSettings
from clues_engine.site.build import build_site
from clues_engine.site.reference import page
from clues_engine.site.setting import Scope
from clues_engine.site.settings import SETTINGS


def test_reference_page_is_current():
    assert (Path(__file__).parents[3] / "docs/settings.md").read_text() == page(), "run `make docs`"


def test_defaults_of_the_table_are_those_of_the_model():
    assert build_site(["n1"], {"n1": {"clues_policy": "timeout"}}) == Site(
        hosts=(Host(name="n1", node_name="n1", address="n1"),)
    )


def test_fields_of_pool_and_site_settings_have_that_scope_in_the_table():
    for struct, scope in ((PoolSettings, Scope.POOL), (SiteSettings, Scope.SITE)):
        assert {SETTINGS["clues_" + field.removesuffix("_s")].scope for field in struct.__struct_fields__} == {scope}
