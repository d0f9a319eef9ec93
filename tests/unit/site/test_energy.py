import pytest

from clues_engine.model.errors import InputError
from clues_engine.site.build import build_site


def host(**variables):
    return build_site(["n1"], {"n1": {f"clues_{name}": value for name, value in variables.items()}}).hosts[0]


@pytest.mark.parametrize(
    ("variables", "policy", "budget_s"),
    [
        ({"idle_time": "5m"}, "timeout", None),
        ({"delay_budget": "1m"}, "forecast", 60),
        ({"policy": "forecast", "idle_time": "5m"}, "forecast", 30),
        ({"policy": "timeout", "delay_budget": "1m"}, "timeout", None),
    ],
)
def test_a_value_alone_implies_its_policy_and_a_named_policy_wins(variables, policy, budget_s):
    settings = host(**variables).pool_settings
    assert (settings.policy, settings.delay_budget_s) == (policy, budget_s)


def test_values_of_both_policies_need_a_choice():
    with pytest.raises(InputError, match="choose with clues_policy"):
        host(idle_time="5m", delay_budget="1m")


def test_watts_that_are_left_out_keep_their_proportions():
    model = host(idle_watts=190, off_watts=0, boot_time="5m").power_model
    assert (model.busy_watts, model.off_watts, model.boot_time_s) == (pytest.approx(381.476), 0, 300)


def test_watts_in_the_wrong_order_are_refused():
    with pytest.raises(InputError, match=r"clues_idle_watts \(300\) is above clues_busy_watts"):
        host(idle_watts=300, busy_watts=200)
