import pytest

from clues_engine.site import report_settings


@pytest.mark.parametrize(
    "written",
    [
        {"Mon-Fri 08:00-22:00": 0.28, "Sat, Sun": "0.12"},
        [{"Mon-Fri 08:00-22:00": 0.28}, "Sat, Sun = 0.12"],
        "Mon-Fri 08:00-22:00 = 0.28; Sat, Sun = 0.12",
        "Mon-Fri 08:00-22:00 = 0.28; Sat, Sun = 0.12".replace(" ", "\N{NO-BREAK SPACE}"),
        "Mon-Fri 08:00-22:00=0.28,Sat, Sun=.12;",
        "Mon-Fri 08:00-22:00: 0.28\nSat, Sun: 0.12\n",
        "{'Mon-Fri 08:00-22:00': 0.28, 'Sat, Sun': 0.12}",
        "[Mon-Fri 08:00-22:00=0.28, Sat, Sun=0.12]",
    ],
)
def test_tariff_is_the_same_however_it_is_written(written):
    bands = [(band.hours, len(band.windows), band.price) for band in report_settings.tariff(written)]
    assert bands == [("Mon-Fri 08:00-22:00", 5, 0.28), ("Sat, Sun", 2, 0.12)]


def test_hours_may_touch_and_may_overlap_at_one_price():
    assert len(report_settings.tariff("Mon-Fri 8-22 = 0.3; 22-8 = 0.1; Sat-Sun = 0.1")) == 3
    assert report_settings.tariff("none") == ()


@pytest.mark.parametrize(
    ("written", "words"),
    [
        (0.28, "hours and their price"),
        ("Mon-Fri 08:00-22:00", "hours and their price"),
        ("Mon = 0.2; Tue", "hours and their price"),
        ("= 0.2", "hours and their price"),
        ({0.28: "Mon"}, "hours and their price"),
        ("Mon = 0,28", "decimal point"),
        ("Mon = 0,28; Tue = 0,12", "decimal point"),
        ("Mon = -1", "decimal point"),
        ({"Mon": None}, "decimal point"),
        ("peak = 0.3", "no weekday"),
        ("Sun 22-06 = 0.1; Mon 05-09 = 0.3", "overlap"),
        ("Mon = 0.1; Mon 1-2 = 0.1; Mon 5-6 = 0.3", "overlap"),
    ],
)
def test_tariff_that_could_be_misread_is_refused(written, words):
    with pytest.raises(ValueError, match=words):
        report_settings.tariff(written)


@pytest.mark.parametrize("written", ["230g", "230 G", "0.23kg", "230 g/kWh", "230 gCO2eq/kWh", "0.23 kg CO₂e per kWh"])
def test_carbon_factor_is_read_in_grams_or_kilograms(written):
    assert report_settings.carbon_factor(written) == 0.23


@pytest.mark.parametrize(
    ("parse", "written"),
    [
        *((report_settings.carbon_factor, each) for each in (230, 0.23, "230kg", "-1g", "230 kg/MWh", "0,23kg")),
        *((report_settings.price, each) for each in ("21c", "0.21 EUR", "inf", True, (0, 21))),
        *((report_settings.pue, each) for each in (0.7, 140, "1,4")),
        *((report_settings.currency, each) for each in ("0.21", "EUR # euros", False)),
    ],
)
def test_rate_in_a_doubtful_unit_is_refused(parse, written):
    with pytest.raises(ValueError, match=r"write|check|quote"):
        parse(written)
